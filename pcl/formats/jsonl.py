"""JSON Lines: one object a line."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from pcl.articles import RejectedRow
from pcl.formats.decoding import lines
from pcl.formats.rows import Row, columns, no_text_column, rejected

_columns = lru_cache(maxsize=64)(columns)


def read(path: Path, text_column: str | None) -> Iterator[Row | RejectedRow]:
    for number, line in enumerate(lines(path), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            yield rejected(number, f"this is not JSON: {getattr(error, 'msg', error)}", line)
            continue
        if not isinstance(record, dict):
            yield rejected(number, "each line must hold one JSON object", line)
        elif "text" not in (names := _columns(tuple(record), text_column)):
            yield rejected(number, no_text_column(record, text_column), line)
        else:
            yield Row(number, {column: record[name] for column, name in names.items()}, line)
