"""Find the quotations in a paragraph."""

import re
from collections.abc import Sequence

from pcl.records.scores import Highlight

_DOUBLE = re.compile(r"""["“”„«»]|''|``""")
# A single quote may be an apostrophe. So it opens a quotation only before a word, and closes one only after
# a word or punctuation. After an s it counts as a possessive, unless no other mark closes the quotation.
_OPENS = r"(?<![^\s(\[—])['‘](?!\d\d(?:s|\b)|(?:s|re|ve|ll|d|m|em|til|tis|n)\b)(?=[^\s'])"
_INSIDE = rf"(?:(?!{_OPENS}).)*?"
_CLOSES = r"['’](?![\w'])"
_SINGLE = re.compile(rf"{_OPENS}(?:{_INSIDE}(?<![s']){_CLOSES}|{_INSIDE}{_CLOSES})|\A{_OPENS}.*", re.DOTALL)


def is_quoted(text: str, highlights: Sequence[Highlight]) -> bool:
    """Return whether most of the highlighted characters are inside quotation marks."""
    inside = mask_quotations(text)
    return 2 * sum(sum(inside[start:end]) for start, end in highlights) > sum(b - a for a, b in highlights)


def mask_quotations(text: str) -> bytearray:
    """Return 1 for each character that is inside quotation marks, and 0 for the others."""
    inside = bytearray(len(text))
    for start, end in (*_find_double_quoted(text), *(match.span() for match in _SINGLE.finditer(text))):
        inside[start:end] = b"\1" * (end - start)
    return inside


def _find_double_quoted(text: str) -> list[tuple[int, int]]:
    """Return the spans in double quotes. A quotation may start before this paragraph or end after it."""
    found: list[tuple[int, int]] = []
    opened: int | None = None
    for mark in _DOUBLE.finditer(text):
        before, after = text[mark.start() - 1 : mark.start()], text[mark.end() : mark.end() + 1]
        if opened is not None:
            found.append((opened, mark.end()))
            opened = None
        elif after.isalpha() or not (mark[0] == "”" or before.strip(" \t\n\xa0([:—-")):
            opened = mark.start()
        elif not found and not before.isdigit():  # after a digit it stands for inches
            found.append((0, mark.end()))
    return found if opened is None else [*found, (opened, len(text))]
