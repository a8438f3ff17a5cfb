"""Parse a row's label: a single value, or the choices and highlights of Label Studio or doccano."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from pcl.formats import values
from pcl.formats.rows import Row
from pcl.records.errors import InputError


class Annotation(NamedTuple):
    """One rater's judgement of a text."""

    answer: str  # yes, no or a grade, as written
    categories: list[str]
    spans: list[dict[str, str]]  # as in the `spans` column


def parse_annotation(row: Row) -> Annotation:
    """Return the row's annotation. A category or a highlight without an answer means yes."""
    cell = row.cells.get("label")
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):  # Label Studio's CSV holds JSON
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    if not isinstance(cell, list | dict):
        if (answer := row.get("label")) is None:
            raise InputError("the label is empty")
        return Annotation(answer, [], [])
    choices, highlights = _list_marks(cell if isinstance(cell, list) else [cell], str(row.cells["text"]))
    answers: dict[int, str] = {}
    categories, spans = [], []
    for name, quote in [*((choice, None) for choice in choices), *highlights]:
        if values.is_category(name):
            categories.append(values.parse_category(name))
            spans += [{"quote": quote, "category": name}] if quote else []
        else:
            answers[values.parse_grade(name)] = name
    if len(answers) > 1:
        raise InputError(f"the label is both {' and '.join(map(repr, answers.values()))}")
    if not answers and not categories:
        raise InputError("the label is empty")
    return Annotation(next(iter(answers.values()), "yes"), categories, spans)


def _list_marks(items: list[Any], text: str) -> tuple[list[str], list[tuple[str, str]]]:
    """Return the names that were chosen, and each highlight's name and words."""
    choices: list[str] = []
    highlights: list[tuple[str, str]] = []
    for item in items:
        match item:
            case str() | int() | float():
                choices.append(str(item))
            case {"choices": list(names)}:  # Label Studio
                choices += map(str, names)
            case {"labels": list(names), "text": str(quote)}:
                highlights += [(str(name), quote.strip()) for name in names]
            case {"labels": list(names), "start": int(start), "end": int(end)}:
                highlights += [(str(name), text[start:end].strip()) for name in names]
            case [int(start), int(end), str(name)]:  # doccano
                highlights.append((name, text[start:end].strip()))
            case {"text": _}:  # a rater's comment
                pass
            case _:
                raise InputError(f"the label {str(item)[:40]!r} is neither a choice nor a highlight")
    return choices, highlights
