"""CSV and TSV, as programs and spreadsheets write them."""

import csv
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

from pcl.formats import limits
from pcl.formats.decoding import lines
from pcl.formats.rows import LINES_ABOVE_HEADER, Row, columns, no_text_column, places, rejected
from pcl.records.articles import RejectedRow
from pcl.records.errors import InputError

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))


def read(path: Path, text_column: str | None) -> Iterator[Row | RejectedRow]:
    feed = _Feed(lines(path))
    table = _find_header(feed, "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|", text_column)
    wanted = places(table.header, text_column)
    while feed.has_more():
        line = feed.line
        try:
            fields = table.next_fields(feed)
        except InputError as error:
            yield rejected(line, error, feed.raw)
            continue
        if any(field.strip() for field in fields) and fields != table.header:
            cells = {column: fields[place] for column, place in wanted.items() if place < len(fields)}
            yield Row(line, cells, feed.raw)


def named(line: str, delimiters: str, text_column: str | None) -> set[str]:
    """The columns that a line would name, if it were a header."""
    return set(columns(_as_header(line, delimiters, text_column).header, text_column))


class _Feed:
    """Lines for the csv module, which can be taken back when a quote turns out never to close."""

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
        """As many lines as are asked for, from the start of a record."""
        self.taken = []
        while self.has_more():
            self.taken.append(self._waiting.popleft())
            self.line += 1
            yield self.taken[-1]

    def keep_first_line(self) -> None:
        self._waiting.extendleft(reversed(self.taken[1:]))
        self.line -= len(self.taken) - 1
        del self.taken[1:]


@dataclass(frozen=True)
class _Table:
    header: list[str]
    delimiter: str

    def next_fields(self, feed: _Feed) -> list[str]:
        try:
            fields = next(
                csv.reader(feed.record(), delimiter=self.delimiter, strict=True, skipinitialspace=True)
            )
            well_quoted = not self._swallowed_rows(feed.taken)
        except csv.Error:
            well_quoted = False
        if not well_quoted:
            feed.keep_first_line()
            # Most TSV writers don't quote, and news often opens with a quotation.
            if self.delimiter != "\t":
                raise InputError(
                    "a quote is not closed, or text follows it; double the quotes inside a field"
                )
            fields = feed.raw.rstrip("\n").split("\t")
        return self._fitted(fields, feed.raw)

    def _swallowed_rows(self, taken: list[str]) -> bool:
        """Whether a stray quote was closed by another in a later row: then every line is a whole row.

        Prose has commas of its own, so in a CSV file the lines must also be numbered like rows.
        """
        gaps = len(self.header) - 1
        if len(taken) == 1 or not gaps:
            return False
        filled = [line for line in taken if line.strip()]
        if self.delimiter == "\t":
            return all(line.count("\t") == gaps for line in filled)
        numbers = [line.partition(self.delimiter)[0] for line in filled]
        if not all(number.isdecimal() and len(number) < 20 for number in numbers):
            return False
        return all(int(second) == int(first) + 1 for first, second in pairwise(numbers))

    def _fitted(self, fields: list[str], raw: str) -> list[str]:
        width = len(self.header)
        if width == 1 and any(fields[1:]):
            return [raw]  # a list of texts, typed without quotes
        if any(field.strip() for field in fields[width:]):
            raise InputError(
                f"the row has {len(fields)} fields and the header {width}; "
                f"put quotes around a field that holds {self.delimiter!r}"
            )
        return fields


def _find_header(feed: _Feed, delimiters: str, text_column: str | None) -> _Table:
    """The first line that names the text column. A title may stand above it."""
    first: list[str] = []
    for line in islice(feed.record(), LINES_ABOVE_HEADER):
        table = _as_header(line, delimiters, text_column)
        if "text" in columns(table.header, text_column):
            return table
        first = first or table.header
    raise InputError(no_text_column(first, text_column))


def _as_header(line: str, delimiters: str, text_column: str | None) -> _Table:
    tables = [
        _Table(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []), delimiter)
        for delimiter in delimiters
    ]
    return max(tables, key=lambda table: (len(columns(table.header, text_column)), len(table.header)))
