"""Writing results. Users' text stays text: no terminal escape, markup or spreadsheet formula comes alive."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, TextIO

Row = Mapping[str, Any]

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


@contextmanager
def destination(path: Path | None, encoding: str = "utf-8") -> Iterator[TextIO]:
    if path is None:
        yield sys.stdout
    else:
        with path.open("w", encoding=encoding, newline="") as file:
            yield file


def write_rows(rows: Iterable[Row], columns: Sequence[str], form: str, path: Path | None = None) -> None:
    if form == "table":
        with destination(path) as file:
            write_table(rows, columns, file)
    elif form == "csv":
        with destination(path, "utf-8-sig") as file:  # Excel needs the mark to read UTF-8
            writer = csv.writer(file)
            writer.writerow(columns)
            writer.writerows([_csv_cell(row[column]) for column in columns] for row in rows)
    else:
        with destination(path) as file:
            for row in rows:
                record = {column: row[column] for column in columns}
                line = json.dumps(record, ensure_ascii=False, default=datetime.isoformat)
                # Some readers end a line at these, and terminals act on the others.
                print(re.sub("[\x7f-\x9f\u2028\u2029]", lambda m: f"\\u{ord(m[0]):04x}", line), file=file)


def write_table(rows: Iterable[Row], columns: Sequence[str], file: TextIO | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, leading=int("text" in columns))
    for column in columns:
        table.add_column(column.replace("_", " ").capitalize(), overflow="fold", no_wrap=column in _NARROW)
    for row in rows:
        table.add_row(*(Text(inert(_table_cell(row[column]))) for column in columns))
    console = Console(file=file or sys.stdout)
    if not console.is_terminal:
        console.width = max(console.width, 120)
    console.print(table)


_NARROW = ("probability", "flagged", "version")


def _table_cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.3f}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}"
    return str(value)


def _csv_cell(value: Any) -> Any:
    match value:
        case bool():
            return "true" if value else "false"
        case datetime():
            return value.isoformat()
        case str() if value.lstrip().startswith(("=", "+", "-", "@")):
            return f"'{value}"
    return value
