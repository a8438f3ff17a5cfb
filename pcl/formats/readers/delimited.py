"""Read CSV and TSV, as programs and spreadsheets write them."""

import csv
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

from pcl.formats import limits
from pcl.formats.decoding import read_lines
from pcl.formats.rows import (
    LINES_ABOVE_HEADER,
    Row,
    describe_missing_text,
    locate_columns,
    match_columns,
    reject_row,
)
from pcl.records.articles import RejectedRow
from pcl.records.errors import InputError

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))


def read(path: Path, text_column: str | None) -> Iterator[Row | RejectedRow]:
    buffer = _LineBuffer(read_lines(path))
    table = _find_header(buffer, "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|", text_column)
    wanted = locate_columns(table.header, text_column)
    while buffer.has_more():
        line = buffer.line
        try:
            fields = table.read_fields(buffer)
        except InputError as error:
            yield reject_row(line, error, buffer.raw)
            continue
        if any(field.strip() for field in fields) and fields != table.header:
            cells = {column: fields[place] for column, place in wanted.items() if place < len(fields)}
            yield Row(line, cells, buffer.raw)


def find_named_columns(line: str, delimiters: str, text_column: str | None) -> set[str]:
    """Return the known columns that a line would name if it were the header."""
    return set(match_columns(_parse_header(line, delimiters, text_column).header, text_column))


class _LineBuffer:
    """Supplies lines to the csv module, and can put them back if a quote turns out never to close."""

    def __init__(self, source: Iterator[str]) -> None:
        self._source = source
        self._waiting: deque[str] = deque()
        self.taken: list[str] = []
        self.line = 1

    @property
    def raw(self) -> str:
        return "".join(self.taken)

    def has_more(self) -> bool:
        if not self._waiting:
            self._waiting.extend(islice(self._source, 1))
        return bool(self._waiting)

    def record(self) -> Iterator[str]:
        """Start a new record, and yield lines for as long as the caller asks for them."""
        self.taken = []
        while self.has_more():
            self.taken.append(self._waiting.popleft())
            self.line += 1
            yield self.taken[-1]

    def keep_first_line(self) -> None:
        """Put back all lines of the current record but the first, so that they are read again."""
        self._waiting.extendleft(reversed(self.taken[1:]))
        self.line -= len(self.taken) - 1
        del self.taken[1:]


@dataclass(frozen=True)
class _Table:
    header: list[str]
    delimiter: str

    def read_fields(self, buffer: _LineBuffer) -> list[str]:
        try:
            fields = next(
                csv.reader(buffer.record(), delimiter=self.delimiter, strict=True, skipinitialspace=True)
            )
            well_quoted = not self._spans_several_rows(buffer.taken)
        except csv.Error:
            well_quoted = False
        if not well_quoted:
            buffer.keep_first_line()
            # Most TSV writers don't quote, and news often opens with a quotation.
            if self.delimiter != "\t":
                raise InputError(
                    "a quote is not closed, or text follows it; double the quotes inside a field"
                )
            fields = buffer.raw.rstrip("\n").split("\t")
        return self._check_width(fields, buffer.raw)

    def _spans_several_rows(self, taken: list[str]) -> bool:
        """Return whether a multi-line record is really several rows, joined by two stray quotes.

        That is so if every line looks like a whole row. In TSV, each must have the header's number of tabs.
        Prose has commas of its own, so in CSV the lines must start with consecutive row numbers.
        """
        separators = len(self.header) - 1
        if len(taken) == 1 or not separators:
            return False
        non_blank = [line for line in taken if line.strip()]
        if self.delimiter == "\t":
            return all(line.count("\t") == separators for line in non_blank)
        numbers = [line.partition(self.delimiter)[0] for line in non_blank]
        if not all(number.isdecimal() and len(number) < 20 for number in numbers):
            return False
        return all(int(second) == int(first) + 1 for first, second in pairwise(numbers))

    def _check_width(self, fields: list[str], raw: str) -> list[str]:
        width = len(self.header)
        if width == 1 and any(fields[1:]):
            return [raw]  # a list of texts, typed without quotes
        if any(field.strip() for field in fields[width:]):
            raise InputError(
                f"the row has {len(fields)} fields and the header {width}; "
                f"put quotes around a field that holds {self.delimiter!r}"
            )
        return fields


def _find_header(buffer: _LineBuffer, delimiters: str, text_column: str | None) -> _Table:
    """Return the first line that names the text column. Other lines, such as a title, may precede it."""
    first: list[str] = []
    for line in islice(buffer.record(), LINES_ABOVE_HEADER):
        table = _parse_header(line, delimiters, text_column)
        if "text" in match_columns(table.header, text_column):
            return table
        first = first or table.header
    raise InputError(describe_missing_text(first, text_column))


def _parse_header(line: str, delimiters: str, text_column: str | None) -> _Table:
    """Parse a line as a header, with the delimiter that gives the most known columns."""
    tables = [
        _Table(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []), delimiter)
        for delimiter in delimiters
    ]
    return max(tables, key=lambda table: (len(match_columns(table.header, text_column)), len(table.header)))
