"""Write results. Terminal escapes and markup in users' text are never interpreted."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pcl.formats.writers import sheets

Row = Mapping[str, Any]

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def replace_control_characters(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def write_rows(rows: Iterable[Row], columns: Sequence[str], form: str, path: Path | None = None) -> None:
    if form == "table":
        write_table(rows, columns)
    elif path:
        with path.open("wb") as binary:
            sheets.write_file(rows, columns, form, binary)
    elif form == "xlsx":
        sheets.write_xlsx(rows, columns, sys.stdout.buffer)
    else:
        (sheets.write_csv if form == "csv" else sheets.write_jsonl)(rows, columns, sys.stdout)


def write_table(rows: Iterable[Row], columns: Sequence[str]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, leading=int("text" in columns))
    for column in columns:
        table.add_column(
            column.replace("_", " ").capitalize(), overflow="fold", no_wrap=column in _UNWRAPPED_COLUMNS
        )
    for row in rows:
        table.add_row(*(Text(replace_control_characters(_format_cell(row[column]))) for column in columns))
    console = Console(file=sys.stdout)
    if not console.is_terminal:
        console.width = max(console.width, 120)
    console.print(table)


def write_pairs(pairs: Mapping[str, object]) -> None:
    """Print each name and its value on one line, in aligned columns."""
    for name, value in pairs.items():
        print(
            replace_control_characters(f"{name:23}{f'{value:.3f}' if isinstance(value, float) else value}"),
            flush=True,
        )


_UNWRAPPED_COLUMNS = ("probability", "flagged", "version")


def _format_cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.3f}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}"
        case tuple() if hasattr(value, "_fields"):  # a named tuple, such as Rate, has its own __str__
            return str(value)
    return str(sheets.flatten_cell(value))
