"""Find the line of a value in a TOML document. The standard parser reports lines only for syntax errors."""

import tomllib
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

Location = Sequence[str | int]  # the keys and list indices that lead to a value


def find_line(document: str, location: Location) -> int:
    """Return the line, from 1, where a value starts. For a missing value, return the line of its table.

    That is the length of the shortest start of the document that holds the value.
    """
    lines = document.split("\n")
    depth = _measure_depth(tomllib.loads(document), location)

    def holds_value(count: int) -> bool:
        starts = (_parse_start(lines[:end]) for end in range(count, len(lines) + 1))
        return _measure_depth(next(start for start in starts if start is not None), location) == depth

    return bisect_left(range(len(lines)), True, lo=1, key=holds_value)


def find_unclosed_line(document: str) -> int:
    """Return the line where a value starts that is still open at the end of the document."""
    lines = document.split("\n")
    return 1 + next(end for end in reversed(range(len(lines))) if _parse(lines[:end]) is not None)


def _parse_start(lines: list[str]) -> dict[str, Any] | None:
    """Parse a document's first lines, which may end inside a list. Return None if they are not TOML."""
    values = _parse(lines)
    return _parse([*lines, "]"]) if values is None else values


def _parse(lines: list[str]) -> dict[str, Any] | None:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads("\n".join(lines))
    return None


def _measure_depth(values: Any, location: Location) -> int:
    """Return how many steps of the location exist in the values."""
    for depth, step in enumerate(location):
        try:
            values = values[step]
        except (LookupError, TypeError):
            return depth
    return len(location)
