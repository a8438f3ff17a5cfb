"""Read labelled paragraphs from a user's table."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pcl.formats import values
from pcl.formats.readers import dpm
from pcl.formats.rows import Row
from pcl.formats.tables import read_table
from pcl.records.articles import RejectedRow
from pcl.records.errors import InputError
from pcl.records.labels import CATEGORIES, Label, Span
from pcl.text.words import fingerprint, has_words

Scale = Literal["auto", "binary", "graded"]


def read_labels(
    path: Path, text_column: str | None = None, scale: Scale = "auto"
) -> Iterator[Label | RejectedRow]:
    if path.name == dpm.PARAGRAPHS:
        yield from dpm.read_labels(path)
        return
    binary = _is_binary(path, text_column) if scale == "auto" else scale == "binary"
    seen: dict[str, tuple[int, int]] = {}
    for row in read_table(path, text_column):
        if isinstance(row, RejectedRow):
            yield row
            continue
        try:
            label = _parse_label(row, binary)
            line, grade = seen.setdefault(label.key, (row.line, label.grade))
            if grade != label.grade:
                raise InputError(f"line {line} gives the same text another label")
            yield label
        except InputError as error:
            yield row.rejected(error)


def _is_binary(path: Path, text_column: str | None) -> bool:
    """Return whether the labels are 0/1 rather than grades from 0 to 4, where 1 is not patronizing."""
    rows = (row for row in read_table(path, text_column) if isinstance(row, Row) and "label" in row.cells)
    numbers = Counter(values.parse_number(str(row.cells["label"]).strip()) for row in rows)
    if not numbers:
        raise InputError("there is no row with a 'label' column")
    higher = numbers[2] + numbers[3] + numbers[4]
    if higher and numbers[1] > 5 * higher:
        raise InputError(
            f"{numbers[1]} labels are 1 and only {higher} higher, so 1 may mean yes or a grade; "
            "say which with --scale binary or --scale graded"
        )
    return not higher


def _parse_label(row: Row, binary: bool) -> Label:
    text = values.check_length(row.text())
    if not has_words(text):
        raise InputError("the text has no words")
    if (cell := row.get("label")) is None:
        raise InputError("the label is empty")
    grade = values.parse_grade(cell)
    if binary and (number := values.parse_number(cell)):
        if number > 1:
            raise InputError(f"the label {cell} is neither 0 nor 1")
        grade = 4
    spans = _parse_spans(text, row.cells.get("spans") or [])
    named = {*_parse_categories(row), *(span.category for span in spans)}
    # If a patronizing paragraph has no category, its categories are unknown rather than absent.
    has_categories = named or (grade < 2 and not row.cells.keys().isdisjoint({"categories", "spans"}))
    key = fingerprint(text)
    return Label(
        key=key,
        article=row.get("url") or key,
        text=text,
        grade=grade,
        community=row.get("community"),
        categories=tuple(name for name in CATEGORIES if name in named) if has_categories else None,
        spans=spans,
        split=values.parse_split(split) if (split := row.get("split")) else None,
    )


def _parse_categories(row: Row) -> list[str]:
    names = row.cells.get("categories")
    if not isinstance(names, list):
        names = re.split(r"[;|]|,(?!\s*the merrier)", row.get("categories") or "")
    return [values.parse_category(str(name)) for name in names if values.normalize_name(str(name))]


def _parse_spans(text: str, cell: Any) -> tuple[Span, ...]:
    try:
        items = json.loads(cell) if isinstance(cell, str) else cell
        places = [(text.index(item["quote"]), item) for item in items]
        return tuple(
            Span(at, at + len(item["quote"]), values.parse_category(item["category"])) for at, item in places
        )
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InputError(
            '`spans` must be a list of {"quote": words in the text, "category": name}'
        ) from error
