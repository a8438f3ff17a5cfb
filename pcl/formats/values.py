"""Parse cells as people type them: labels, categories, splits and links."""

import re

from pcl.formats.limits import PARAGRAPH_CHARACTERS
from pcl.records.errors import InputError
from pcl.records.labels import CATEGORIES, Split

_YES = "yes y true pcl patronizing patronising condescending".split()
_NO = ["no", "n", "false", *(no + word for no in ("no", "non", "not") for word in _YES[3:])]
_ANSWERS = dict.fromkeys(_YES, 4) | dict.fromkeys(_NO, 0)
_CATEGORIES = {name.replace("_", ""): name for name in CATEGORIES} | {"metaphors": "metaphor"}
_SPLITS: dict[str, Split] = {"train": "train", "holdout": "holdout", "dev": "holdout", "test": "holdout"}
_LINK = re.compile(
    r"""[a-z][\w+.-]*:(?://+|[a-z]+:)[\w\[]     # https://example.org/a or urn:news:7
      | /{1,2}[\w?] | [\w-]+(?:\.[\w-]+)*\.[a-z]{2,}(?:[/?:]|$)    # without its host or its scheme
      | (?=\S*[1-9]|(?:\w+-){3}|[\w-]{2,}/\w\w)\w[\w/.-]*$    # a slug: story-7, a-b-c-d or news/harbour
    """,
    re.VERBOSE | re.IGNORECASE,
)


def normalize_name(name: str) -> str:
    """Return a name in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def parse_number(cell: str) -> int | None:
    """Parse a whole number from 0 to 4, also in a spreadsheet's spelling (1.0 or 1,00). Else return None."""
    match = re.fullmatch(r"0*([0-4])(?:[.,]0*)?", cell)
    return int(match[1]) if match else None


def parse_grade(cell: str) -> int:
    found = _ANSWERS.get(normalize_name(cell), parse_number(cell))
    if found is None:
        raise InputError(f"the label {cell[:40]!r} is neither yes, no, nor a grade from 0 to 4")
    return found


def is_category(name: str) -> bool:
    return normalize_name(name) in _CATEGORIES


def parse_category(name: str) -> str:
    if not is_category(name):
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


def parse_link(cell: str | None) -> str | None:
    """Return the cell if it looks like a link, and None for a placeholder such as N/A or "print only"."""
    return cell if cell and _LINK.match(cell) else None
