"""Parse cells as people type them: labels, categories, splits and text."""

import re

from pcl.formats.limits import PARAGRAPH_CHARACTERS
from pcl.records.errors import InputError
from pcl.records.labels import CATEGORIES, Split

_ANSWERS = {**dict.fromkeys(("yes", "y", "true"), 4), **dict.fromkeys(("no", "n", "false"), 0)}
_CATEGORIES = {name.replace("_", ""): name for name in CATEGORIES} | {"metaphors": "metaphor"}
_SPLITS: dict[str, Split] = {"train": "train", "holdout": "holdout", "dev": "holdout", "test": "holdout"}


def normalize_name(name: str) -> str:
    """Return a name in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def parse_number(cell: str) -> int | None:
    """Parse a whole number from 0 to 4, also in a spreadsheet's spelling (1.0 or 1,00). Else return None."""
    match = re.fullmatch(r"0*([0-4])(?:[.,]0*)?", cell)
    return int(match[1]) if match else None


def parse_grade(cell: str) -> int:
    found = _ANSWERS.get(cell.casefold(), parse_number(cell))
    if found is None:
        raise InputError(f"the label {cell[:40]!r} is neither yes, no, nor a grade from 0 to 4")
    return found


def parse_category(name: str) -> str:
    if normalize_name(name) not in _CATEGORIES:
        raise InputError(f"{name[:40]!r} is not a category; use {', '.join(CATEGORIES)}")
    return _CATEGORIES[normalize_name(name)]


def parse_split(cell: str) -> Split:
    if normalize_name(cell) not in _SPLITS:
        raise InputError(f"the split {cell[:40]!r} is none of {', '.join(_SPLITS)}")
    return _SPLITS[normalize_name(cell)]


def check_length(paragraph: str) -> str:
    if len(paragraph) > PARAGRAPH_CHARACTERS:
        raise InputError(f"a paragraph is longer than the limit of {PARAGRAPH_CHARACTERS:,} characters")
    return paragraph


def split_paragraphs(text: str) -> list[str]:
    """Split text into paragraphs at blank lines.

    If it has no blank lines, split at each line break that follows the end of a sentence. Other line breaks
    are taken to be word wrapping.
    """
    if "\n" not in text:
        return [text] if (text := text.strip()) else []
    parts = re.split(r"\n\s*\n", text.strip())
    if len(parts) == 1:
        parts = re.split(r"(?<=[.!?…\"”’'])[^\S\n]*\n(?![a-z])", parts[0])
    return [part.strip() for part in parts if part.strip()]
