"""Cells as people type them: labels, categories, splits and text."""

import re

from pcl.formats.limits import PARAGRAPH_CHARACTERS
from pcl.records.errors import InputError
from pcl.records.labels import CATEGORIES, Split

_ANSWERS = {**dict.fromkeys(("yes", "y", "true"), 4), **dict.fromkeys(("no", "n", "false"), 0)}
_CATEGORIES = {name.replace("_", ""): name for name in CATEGORIES} | {"metaphors": "metaphor"}
_SPLITS: dict[str, Split] = {"train": "train", "holdout": "holdout", "dev": "holdout", "test": "holdout"}


def plain(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def number(cell: str) -> int | None:
    """A whole number from 0 to 4, also as a spreadsheet writes it: 1.0, or 1,00."""
    match = re.fullmatch(r"0*([0-4])(?:[.,]0*)?", cell)
    return int(match[1]) if match else None


def grade(cell: str) -> int:
    found = _ANSWERS.get(cell.casefold(), number(cell))
    if found is None:
        raise InputError(f"the label {cell[:40]!r} is neither yes, no, nor a grade from 0 to 4")
    return found


def category(name: str) -> str:
    if plain(name) not in _CATEGORIES:
        raise InputError(f"{name[:40]!r} is not a category; use {', '.join(CATEGORIES)}")
    return _CATEGORIES[plain(name)]


def split(cell: str) -> Split:
    if plain(cell) not in _SPLITS:
        raise InputError(f"the split {cell[:40]!r} is none of {', '.join(_SPLITS)}")
    return _SPLITS[plain(cell)]


def checked(paragraph: str) -> str:
    if len(paragraph) > PARAGRAPH_CHARACTERS:
        raise InputError(f"a paragraph is longer than the limit of {PARAGRAPH_CHARACTERS:,} characters")
    return paragraph


def paragraphs(text: str) -> list[str]:
    """Blank lines part paragraphs. In a text without any, so does a line end that closes a sentence.

    A line that runs on is taken to be wrapped, and stays with the next.
    """
    if "\n" not in text:
        return [text] if (text := text.strip()) else []
    parts = re.split(r"\n\s*\n", text.strip())
    if len(parts) == 1:
        parts = re.split(r"(?<=[.!?…\"”’'])[^\S\n]*\n(?![a-z])", parts[0])
    return [part.strip() for part in parts if part.strip()]
