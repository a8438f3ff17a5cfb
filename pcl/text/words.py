"""Find the words of a text, and hash it."""

import hashlib
import re

from pcl.text.canonical import canonical, fold_typography

_LETTERS = r"\w[\w\u0300-\u036f\u00ad]*"

_WORD = re.compile(rf"{_LETTERS}(?:['’-]{_LETTERS})*")


def digest(text: str) -> str:
    """Return a hash of the exact text."""
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def fingerprint(text: str) -> str:
    """Return a hash that ignores case, punctuation and spacing."""
    return digest("".join(filter(str.isalnum, fold_typography(text).text.casefold())))


def split_words(text: str) -> list[str]:
    """Return the words in lower case, split at all punctuation, so that typography makes no difference."""
    return re.findall(r"[^\W_]+", canonical(text).text.casefold())


def has_words(text: str) -> bool:
    return any(map(str.isalpha, text))


def find_word_spans(text: str) -> list[tuple[int, int]]:
    """Return the start and end offset of each word, including its combining accents."""
    return [word.span() for word in _WORD.finditer(text)]
