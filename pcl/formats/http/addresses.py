"""Addresses, and the forms of them that may be shown and stored."""

import re
from functools import cached_property
from urllib.parse import unquote, urlsplit, urlunsplit

from pcl.records.errors import InputError
from pcl.text.words import digest

HIDDEN = "***"

_HARMLESS_NAME = re.compile(r"p|id|page|paged|page_id|feed|format|cat|tag|lang|section", re.IGNORECASE)
_SECRET_NAME = re.compile(
    r".*(?:token|secret|passw(?:or)?d|signature|credential|api[-_]?key).*|(?:.*[-_])?(?:key|auth|sig|pass|pwd|jwt)",
    re.IGNORECASE,
)
_LONG_CODE = re.compile(r"(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}", re.IGNORECASE)
_CHANGE_OF_KIND = re.compile(r"[a-z][A-Z]|[a-zA-Z]\d|\d[a-zA-Z]")


def is_address(given: object) -> bool:
    return isinstance(given, str) and given.lstrip().lower().startswith(("http://", "https://"))


def without_credentials(link: str) -> str:
    """An article's link, less any user, password or token."""
    if "@" in link:
        link = re.sub(r"(?<=://)[^/?#]*@", "", link, count=1)
    if "?" in link:
        base, _, query = link.partition("?")
        kept = [pair for pair in query.split("&") if not _SECRET_NAME.fullmatch(pair.partition("=")[0])]
        link = f"{base}?{'&'.join(kept)}" if kept else base
    return link


def _is_random(text: str) -> bool:
    """Whether it looks like a token, and not like words or a number."""
    return len(text) >= 10 and bool(_LONG_CODE.search(text) or len(_CHANGE_OF_KIND.findall(text)) >= 3)


class Address:
    """What the user gave. Only the request itself gets `secret`."""

    def __init__(self, given: str) -> None:
        self.secret = given.strip()
        try:
            self._parts = urlsplit(self.secret)
            # A password with a slash, `#` or `?` in it reads as a port, or leaves its end in the path.
            is_valid = self._parts.hostname and self._parts.port != 0 and not self._has_stray_password()
        except ValueError:
            is_valid = False
        if not is_valid or not self.secret.isprintable():
            raise InputError(
                "An address must look like https://host/path or https://user:password@host/path, "
                "with any / ? # or @ in the password written as %2F %3F %23 or %40."
            )
        self._host = self._parts.netloc.rpartition("@")[2]
        self._pairs = [pair for pair in self._parts.query.split("&") if pair]

    def __repr__(self) -> str:
        return self.shown

    @cached_property
    def shown(self) -> str:
        """A token may go by any name, so only what is known to be harmless stays."""
        path = self.hide(self._parts.path)
        kept = [
            pair
            for pair in self._pairs
            if _HARMLESS_NAME.fullmatch(pair.partition("=")[0]) and self.hide(pair) == pair
        ]
        return urlunsplit((self._parts.scheme, self._host, path, "&".join(kept), ""))

    @cached_property
    def name(self) -> str:
        """`shown`, with a mark that tells apart addresses which differ only in what is hidden."""
        whole = urlunsplit(self._parts._replace(netloc=self._host, fragment=""))
        return self.shown if whole == self.shown else f"{self.shown}#{digest(whole)[:8]}"

    def hide(self, text: str, *, in_path: bool = True) -> str:
        """Text from the server, which may repeat the secrets that it was sent."""
        for secret in self._secrets + self._path_secrets * in_path:
            text = text.replace(secret, HIDDEN)
        return text

    @cached_property
    def _secrets(self) -> list[str]:
        found = list(filter(_is_random, (self._parts.username or "", self._parts.password or "")))
        for name, _, value in (pair.partition("=") for pair in self._pairs):
            if _SECRET_NAME.fullmatch(name) or _is_random(value or name):
                found.append(value or name)
        return [form for secret in found if len(secret) >= 6 for form in {secret, unquote(secret)}]

    @cached_property
    def _path_secrets(self) -> list[str]:
        return list(filter(_is_random, re.split(r"[/.;]", self._parts.path)))

    def _has_stray_password(self) -> bool:
        rest = self.secret.partition(self._parts.netloc)[2]
        return "@" in rest and "@" not in self._parts.netloc and self._parts.netloc.endswith(":")
