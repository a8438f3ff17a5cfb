"""Parse URLs, and remove their secrets before they are shown or stored."""

import re
from functools import cached_property
from urllib.parse import unquote, urlsplit, urlunsplit

from pcl.records.errors import InputError
from pcl.text.words import digest

HIDDEN = "***"

_HARMLESS_NAME = re.compile(r"p|id|page|paged|page_id|feed|format|cat|tag|lang|section", re.IGNORECASE)
_ARTICLE_NAME = re.compile(
    r"(?:article|story|post|news|item|entry|content|doc)[-_]?(?:id|key)?", re.IGNORECASE
)
_SECRET_NAME = re.compile(
    r""".*(?: token | secret(?!ar) | passw(?:or)?d | signature | credential ).*
      | .*(?:api|access|app|auth|client|licen[cs]e|private|session|subscriber|subscription|user)[-_]?key.*
      | (?:.*[-_])? (?:auth|sig|pass|pwd|jwt)""",
    re.VERBOSE | re.IGNORECASE,
)
_LONG_CODE = re.compile(r"(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}", re.IGNORECASE)
_CHARACTER_CLASS_CHANGE = re.compile(r"[a-z][A-Z]|[a-zA-Z]\d|\d[a-zA-Z]")


def is_address(given: object) -> bool:
    return isinstance(given, str) and given.lstrip().lower().startswith(("http://", "https://"))


def remove_credentials(link: str) -> str:
    """Return an article's link without any user name, password or token."""
    if "@" in link:
        link = re.sub(r"(?<=://)[^/?#]*@", "", link, count=1)
    if "?" in link:
        base, _, query = link.partition("?")
        kept = [pair for pair in query.split("&") if not _is_credential(pair)]
        link = f"{base}?{'&'.join(kept)}" if kept else base
    return link


def _is_credential(pair: str) -> bool:
    """Return whether a link's query parameter grants access. A plain `key` may instead name the article."""
    name, _, value = pair.partition("=")
    return bool(_SECRET_NAME.fullmatch(name)) or (name.lower() == "key" and _is_random(value))


def _is_random(text: str) -> bool:
    """Return whether the text looks like a random token rather than words or a number."""
    return len(text) >= 10 and bool(
        _LONG_CODE.search(text) or len(_CHARACTER_CLASS_CHANGE.findall(text)) >= 3
    )


class Address:
    """A URL that the user gave. `secret` is the full URL, and is used only to make the request.

    For a further page of a feed, `first_page` is the URL that the user gave.
    """

    def __init__(self, given: str, first_page: "Address | None" = None) -> None:
        self.secret, self.first_page = given.strip(), first_page
        try:
            self._parts = urlsplit(self.secret)
            # A password with a slash, `#` or `?` is misparsed as a port, or partly as the path.
            is_valid = self._parts.hostname and self._parts.port != 0 and not self._has_stray_password()
        except ValueError:
            is_valid = False
        if not is_valid or not self.secret.isprintable():
            raise InputError(
                "A URL must look like https://host/path or https://user:password@host/path, "
                "with any / ? # or @ in the password written as %2F %3F %23 or %40."
            )
        self._host = self._parts.netloc.rpartition("@")[2]
        self._pairs = [pair for pair in self._parts.query.split("&") if pair]

    def __repr__(self) -> str:
        return self.shown

    @cached_property
    def shown(self) -> str:
        """The URL for messages. Any query parameter may be a token, so only known harmless ones are kept."""
        return self._keep_parameters(_HARMLESS_NAME)

    @cached_property
    def link(self) -> str:
        """The URL as an article's link: `shown`, with any parameter that names the article."""
        return self._keep_parameters(_HARMLESS_NAME, _ARTICLE_NAME)

    @cached_property
    def name(self) -> str:
        """The URL to store: `shown`, plus a short hash that separates URLs which differ only in secrets."""
        whole = urlunsplit(self._parts._replace(netloc=self._host, fragment=""))
        return self.shown if whole == self.shown else f"{self.shown}#{digest(whole)[:8]}"

    def hide(self, text: str, *, in_path: bool = True) -> str:
        """Replace this URL's secrets with *** in text from the server, which may echo them."""
        for secret in self._secrets + self._path_secrets * in_path:
            text = text.replace(secret, HIDDEN)
        return self.first_page.hide(text, in_path=in_path) if self.first_page else text

    @cached_property
    def _secrets(self) -> list[str]:
        found = list(filter(_is_random, (self._parts.username or "", self._parts.password or "")))
        for name, _, value in (pair.partition("=") for pair in self._pairs):
            may_be_secret = (
                _SECRET_NAME.fullmatch(name) or name.lower().endswith("key") or _is_random(value or name)
            )
            if may_be_secret and not _ARTICLE_NAME.fullmatch(name):
                found.append(value or name)
        return [form for secret in found if len(secret) >= 6 for form in {secret, unquote(secret)}]

    @cached_property
    def _path_secrets(self) -> list[str]:
        return list(filter(_is_random, re.split(r"[/.;]", self._parts.path)))

    def _keep_parameters(self, *names: re.Pattern[str]) -> str:
        kept = [
            pair
            for pair in self._pairs
            if any(name.fullmatch(pair.partition("=")[0]) for name in names) and self.hide(pair) == pair
        ]
        return urlunsplit((self._parts.scheme, self._host, self.hide(self._parts.path), "&".join(kept), ""))

    def _has_stray_password(self) -> bool:
        rest = self.secret.partition(self._parts.netloc)[2]
        return "@" in rest and "@" not in self._parts.netloc and self._parts.netloc.endswith(":")
