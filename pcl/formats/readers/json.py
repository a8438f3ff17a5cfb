"""JSON Lines, with one object a line, and JSON, with a list of them."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from pcl.formats.decoding import lines, whole_text
from pcl.formats.rows import Row, columns, no_text_column, rejected
from pcl.records.articles import RejectedRow
from pcl.records.errors import InputError, OtherKindError

_columns = lru_cache(maxsize=64)(columns)


def read_lines(path: Path, text_column: str | None) -> Iterator[Row | RejectedRow]:
    for number, line in enumerate(lines(path), 1):
        try:
            record = orjson.loads(line)
        except ValueError:
            if not line.strip():
                continue
            try:
                record = _leniently(line)
            except InputError as error:
                yield rejected(number, error, line)
                continue
        yield _row(number, record, line, text_column)


def read(path: Path, text_column: str | None) -> Iterator[Row | RejectedRow]:
    document = _leniently(whole_text(path))
    for number, record in enumerate(_records(document, text_column), 1):
        named = {text_column or "text": record} if isinstance(record, str) else record
        yield _row(number, named, json.dumps(record, ensure_ascii=False), text_column)


def _leniently(text: str) -> Any:
    """Python's own parser takes what scripts often write: NaN, and control characters in a string."""
    try:
        return json.loads(text, strict=False)
    except RecursionError as error:
        raise InputError("it is nested deeper than the limit of about 1,000 levels") from error
    except ValueError as error:
        raise InputError(f"this is not JSON: {error}") from error


def _row(number: int, record: object, raw: str, text_column: str | None) -> Row | RejectedRow:
    if not isinstance(record, dict):
        return rejected(number, "each row must be one JSON object", raw)
    names = _columns(tuple(record), text_column)
    if "text" not in names:
        return rejected(number, no_text_column(record, text_column), raw)
    return Row(number, {column: record[name] for column, name in names.items()}, raw)


def _records(document: Any, text_column: str | None) -> list[Any]:
    """A list, one article, pandas' columns, or an API's answer with the list somewhere inside."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if name := columns(document, text_column).get("text"):
        texts = document[name]
        if isinstance(texts, dict) and texts and all(key.isdecimal() for key in texts):
            table = {column: cells for column, cells in document.items() if isinstance(cells, dict)}
            return [{column: cells.get(key) for column, cells in table.items()} for key in texts]
        if texts != [] and not _is_table(texts, text_column):
            return [document]
    inner = [value for outer in document.values() if isinstance(outer, dict) for value in outer.values()]
    lists = [value for value in (*document.values(), *inner) if isinstance(value, list)]
    if tables := [each for each in lists if _is_table(each, text_column)]:
        return [record for table in tables for record in table]
    # With the text under another name, these are the rows whose columns the user has to hear about.
    if rows := max((each for each in lists if each and isinstance(each[0], dict)), key=len, default=None):
        return rows
    if [] in lists:
        return []
    raise OtherKindError(no_text_column(document, text_column))


def _is_table(value: object, text_column: str | None) -> bool:
    return isinstance(value, list) and any(
        isinstance(record, dict) and "text" in _columns(tuple(record), text_column) for record in value
    )
