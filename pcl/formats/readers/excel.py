"""Excel workbooks: every visible sheet that has a text column."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from pcl.formats.packed import check_archive, opening
from pcl.formats.rows import LINES_ABOVE_HEADER, Row, columns, no_text_column, places
from pcl.records.errors import InputError

log = logging.getLogger(__name__)

_MOST_ROWS = 2**20  # Excel's own limit

warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which aren't read


def read(path: Path, text_column: str | None) -> Iterator[Row]:
    with opening("an Excel workbook"), path.open("rb") as file:
        check_archive(path)
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            firsts = {sheet: first for sheet in sheets if (first := next(_filled_rows(sheet), None))}
            headers = {sheet: found for sheet in firsts if (found := _header(sheet, text_column))}
            if not firsts:
                raise InputError("the file is empty")
            if not headers:
                raise InputError(no_text_column(next(iter(firsts.values()))[1], text_column))
            for sheet in firsts:
                if sheet in headers:
                    yield from _table(sheet, *headers[sheet], text_column)
                else:
                    log.info(
                        "%s: passed over the sheet %r, which has no text column.", path.name, sheet.title
                    )


def _header(sheet: Any, text_column: str | None) -> tuple[int, list[str]] | None:
    top = islice(_filled_rows(sheet), LINES_ABOVE_HEADER)
    return next((row for row in top if "text" in columns(row[1], text_column)), None)


def _table(sheet: Any, header_number: int, header: list[str], text_column: str | None) -> Iterator[Row]:
    wanted = places(header, text_column)
    for number, fields in _filled_rows(sheet):
        if number > header_number and fields != header:
            cells = {column: fields[place] for column, place in wanted.items() if place < len(fields)}
            yield Row(number, cells, "\t".join(fields))


def _filled_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some writers state them wrongly, which would cut the sheet short
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > _MOST_ROWS:
            raise InputError(f"a sheet has more than Excel's limit of {_MOST_ROWS:,} rows")
        fields = ["" if cell is None else unescape(str(cell)) for cell in cells]
        if any(field.strip() for field in fields):
            yield number, fields
