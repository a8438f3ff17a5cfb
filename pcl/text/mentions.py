"""Recognise a URL or a passage by its hashes alone, in raw input or a log message."""

import html
import re
from collections.abc import Iterator

from pcl.text.words import digest, split_words

_PHRASE_WORDS = 8  # unrelated texts seldom share this many words in a row
_SHORT_PHRASE_WORDS = 5  # for a text that has fewer, such as a headline

_ESCAPE = re.compile(r"\\(?:u([\da-fA-F]{4})|([nrt])|(\W|_))")  # of JSON and Markdown
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_URL = re.compile(r"""https?://[^\s"<>|]{1,2000}""", re.IGNORECASE)
_MAY_END_URL = re.compile(r"[,;']|[.:)\]}]+$|$")


def normalize_link(url: str) -> str:
    """Return a URL without the parts that don't change what it names, such as `www.` and `utm_source`."""
    rest, mark, fragment = re.sub(r"(?i)^(?:https?:)?//(?:www\.)?", "", url.strip()).partition("#")
    location, _, query = rest.partition("?")
    host, slash, path = location.rstrip("/").partition("/")
    kept = "&".join(pair for pair in query.split("&") if pair and not pair.startswith("utm_"))
    return f"{host.lower()}{slash}{path}{'?' if kept else ''}{kept}{mark}{fragment}"


def hash_link(url: str) -> str:
    return digest(f"link {normalize_link(url)}")


def hash_phrases(text: str) -> set[str]:
    """Return the hashes of a text's phrases. They don't overlap, so one doesn't help to guess the next."""
    words = split_words(text)
    size = _PHRASE_WORDS if len(words) >= _PHRASE_WORDS else _SHORT_PHRASE_WORDS
    return {digest(" ".join(words[at : at + size])) for at in range(0, len(words) - size + 1, size)}


def hash_mentions(raw: str) -> Iterator[str]:
    """Yield the hash of each URL and each possible phrase in text that may be JSON, HTML or Markdown."""
    text = html.unescape(_ESCAPE.sub(_unescape, raw).encode(errors="replace").decode())
    for url in _URL.findall(text):
        yield from (hash_link(url[: end.start()]) for end in _MAY_END_URL.finditer(url))
    words = split_words(_TAG.sub(" ", text))
    for size in (_SHORT_PHRASE_WORDS, _PHRASE_WORDS):
        yield from (digest(" ".join(words[at : at + size])) for at in range(len(words) - size + 1))


def _unescape(escape: re.Match[str]) -> str:
    code, whitespace, sign = escape.groups()
    return chr(int(code, 16)) if code else " " if whitespace else sign
