"""Read JSON Lines (one object per line) and JSON (a list of objects)."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from pcl.formats.decoding import read_lines, read_text
from pcl.formats.readers import exports
from pcl.formats.rows import Row, describe_missing_text, match_columns, reject_row
from pcl.records.articles import RejectedRow
from pcl.records.errors import InputError, OtherKindError

_columns = lru_cache(maxsize=64)(match_columns)


def read_json_lines(path: Path, text_column: str | None) -> Iterator[Row | RejectedRow]:
    for number, line in enumerate(read_lines(path), 1):
        try:
            record = orjson.loads(line)
        except ValueError:
            if not line.strip():
                continue
            try:
                record = _parse_leniently(line)
            except InputError as error:
                yield reject_row(number, error, line)
                continue
        yield _make_row(number, record, line, text_column)


def read(path: Path, text_column: str | None) -> Iterator[Row | RejectedRow]:
    document = _parse_leniently(read_text(path))
    entries = exports.flatten_ghost_export(document) or _find_records(document, text_column)
    for number, entry in enumerate(entries, 1):
        raw = json.dumps(entry, ensure_ascii=False)
        for record in exports.flatten_record(entry):
            named = {text_column or "text": record} if isinstance(record, str) else record
            yield _make_row(number, named, raw, text_column)


def _parse_leniently(text: str) -> Any:
    """Parse with Python's parser, which accepts the NaN and control characters that scripts often write."""
    try:
        return json.loads(text, strict=False)
    except RecursionError as error:
        raise InputError("it is nested deeper than the limit of about 1,000 levels") from error
    except ValueError as error:
        raise InputError(f"this is not JSON: {error}") from error


def _make_row(number: int, record: object, raw: str, text_column: str | None) -> Row | RejectedRow:
    if not isinstance(record, dict):
        return reject_row(number, "each row must be one JSON object", raw)
    names = _columns(tuple(record), text_column)
    if "text" not in names:
        return reject_row(number, describe_missing_text(record, text_column), raw)
    cells = {}
    for column, name in names.items():  # faster than a comprehension before Python 3.12
        cells[column] = record[name]
    return Row(number, cells, raw)


def _find_records(document: Any, text_column: str | None) -> list[Any]:
    """Return the rows in a JSON document.

    It may be a list, one article, pandas' column layout, or an API response with the list nested inside.
    """
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if name := match_columns(document, text_column).get("text"):
        texts = document[name]
        if isinstance(texts, dict) and texts and all(key.isdecimal() for key in texts):
            table = {column: cells for column, cells in document.items() if isinstance(cells, dict)}
            return [{column: cells.get(key) for column, cells in table.items()} for key in texts]
        if texts != [] and not _is_table(texts, text_column):
            return [document]
    inner = [value for outer in document.values() if isinstance(outer, dict) for value in outer.values()]
    lists = [value for value in (*document.values(), *inner) if isinstance(value, list)]
    if tables := [items for items in lists if _is_table(items, text_column)]:
        return [record for table in tables for record in table]
    # No list has a text column. Return the longest list of objects, so that the error names its columns.
    if rows := max((items for items in lists if items and isinstance(items[0], dict)), key=len, default=None):
        return rows
    if [] in lists:
        return []
    raise OtherKindError(describe_missing_text(document, text_column))


def _is_table(value: object, text_column: str | None) -> bool:
    return isinstance(value, list) and any(
        isinstance(record, dict) and "text" in _columns(tuple(record), text_column) for record in value
    )
