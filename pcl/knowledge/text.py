"""Simplify a text for the taggers, and map their offsets back to the original."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pcl.records.tags import Tag

_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_JOINER, _ZERO_WIDTH_SPACE, _REPLACEMENT = "\u200d", "\u200b", "\ufffd"
# Unicode categories that become a space. Unassigned code points are kept: most are emoji newer than this
# Python.
_BLANK = frozenset({"Cc", "Cf", "Co", "Cs", "Zl", "Zp", "Zs"})
_SENTENCE_GAP = re.compile(r"""[.!?]["')]*\s|\n""")
_GAP = re.compile(r"\s")


@dataclass(frozen=True)
class PlainText:
    """A text with exactly one code point for each character that a reader sees.

    Tokenizers split accents from their letters, and fail on words made of invisible characters. So an accent,
    a soft hyphen or a part of an emoji is merged into the character before it, where no tag can split it off,
    and control characters become spaces.
    """

    text: str
    bounds: Sequence[int]
    """Character `i` stands for `original[bounds[i]:bounds[i + 1]]`."""

    @classmethod
    def of(cls, original: str) -> "PlainText":
        if original.isascii() and original.isprintable():
            return cls(original, range(len(original) + 1))
        characters: list[str] = []
        bounds: list[int] = []
        for offset, character in enumerate(original.translate(_PUNCTUATION)):
            attaches = _attaches(character, original[offset - 1 : offset])
            if attaches and characters and not characters[-1].isspace():
                characters[-1] = unicodedata.normalize("NFC", characters[-1] + character)[0]
                continue
            blank = attaches or character == _REPLACEMENT or not _is_visible(character)
            characters.append(" " if blank else character)
            bounds.append(offset)
        return cls("".join(characters), [*bounds, len(original)])

    def restore(self, tags: Iterable[Tag]) -> list[Tag]:
        """Convert the offsets of tags on this text to offsets into the original."""
        return [Tag(self.bounds[start], self.bounds[end], label) for start, end, label in tags]


def _attaches(character: str, previous: str) -> bool:
    """Return whether a character is displayed as part of the previous one."""
    category = unicodedata.category(character)
    return (
        category.startswith("M")
        or (category == "Cf" and character != _ZERO_WIDTH_SPACE)
        or "\U0001f3fb" <= character <= "\U0001f3ff"  # Skin tones.
        or (category == "So" and previous == _JOINER)
    )


def _is_visible(character: str) -> bool:
    return character == "\n" or unicodedata.category(character) not in _BLANK


def split_text(text: str, limit: int) -> Iterator[tuple[int, str]]:
    """Yield (offset, piece) for pieces of at most `limit` characters, split after a sentence or a word."""
    start = 0
    while len(text) - start > limit:
        window = text[start : start + limit]
        gaps = list(_SENTENCE_GAP.finditer(window)) or list(_GAP.finditer(window))
        length = gaps[-1].end() if gaps else limit
        yield start, window[:length]
        start += length
    yield start, text[start:]
