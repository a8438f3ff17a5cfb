"""Read every visible sheet of an Excel workbook that has a text column."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from pcl.formats.packed import catch_parser_errors, check_archive
from pcl.formats.rows import LINES_ABOVE_HEADER, Row, describe_missing_text, locate_columns, match_columns
from pcl.records.errors import InputError

log = logging.getLogger(__name__)

_MAX_ROWS = 2**20  # Excel's own limit

warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which aren't read


def read(path: Path, text_column: str | None) -> Iterator[Row]:
    with catch_parser_errors("an Excel workbook"), path.open("rb") as file:
        check_archive(path)
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            first_rows = {sheet: first for sheet in sheets if (first := next(_read_filled_rows(sheet), None))}
            headers = {sheet: found for sheet in first_rows if (found := _find_header(sheet, text_column))}
            if not first_rows:
                raise InputError("the file is empty")
            if not headers:
                raise InputError(describe_missing_text(next(iter(first_rows.values()))[1], text_column))
            for sheet in first_rows:
                if sheet in headers:
                    yield from _read_sheet(sheet, *headers[sheet], text_column)
                else:
                    log.info("%s: skipped the sheet %r, which has no text column.", path.name, sheet.title)


def _find_header(sheet: Any, text_column: str | None) -> tuple[int, list[str]] | None:
    top = islice(_read_filled_rows(sheet), LINES_ABOVE_HEADER)
    return next((row for row in top if "text" in match_columns(row[1], text_column)), None)


def _read_sheet(sheet: Any, header_number: int, header: list[str], text_column: str | None) -> Iterator[Row]:
    wanted = locate_columns(header, text_column)
    for number, fields in _read_filled_rows(sheet):
        if number > header_number and fields != header:
            cells = {column: fields[place] for column, place in wanted.items() if place < len(fields)}
            yield Row(number, cells, "\t".join(fields))


def _read_filled_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some writers state them wrongly, which would cut the sheet short
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > _MAX_ROWS:
            raise InputError(f"a sheet has more than Excel's limit of {_MAX_ROWS:,} rows")
        fields = ["" if cell is None else unescape(str(cell)) for cell in cells]
        if any(field.strip() for field in fields):
            yield number, fields
