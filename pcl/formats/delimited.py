"""CSV and TSV, as programs and spreadsheets write them."""

import csv
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pcl.articles import RejectedRow
from pcl.errors import InputError
from pcl.formats.decoding import MAX_ROW_CHARACTERS, lines
from pcl.formats.rows import Row, columns, no_text_column, rejected

_LINES_ABOVE_HEADER = 20

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))


def read(path: Path, text_column: str | None) -> Iterator[Row | RejectedRow]:
    feed = _Feed(lines(path))
    table = _find_header(feed, "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|", text_column)
    places = {column: table.header.index(name) for column, name in columns(table.header, text_column).items()}
    while feed.has_more():
        line = feed.line
        try:
            fields = table.next_fields(feed)
        except InputError as error:
            yield rejected(line, error, feed.raw)
            continue
        if any(field.strip() for field in fields) and fields != table.header:
            cells = {column: fields[place] for column, place in places.items() if place < len(fields)}
            yield Row(line, cells, feed.raw)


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
            well_quoted = not self._swallowed_rows(feed.taken, fields)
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

    def _swallowed_rows(self, taken: list[str], fields: list[str]) -> bool:
        """Whether a stray quote was closed by another in a later row: then every line is a whole row."""
        gaps = len(self.header) - 1
        whole_rows = all(line.count("\t") == gaps for line in taken if line.strip())
        return self.delimiter == "\t" and len(taken) > 1 and gaps > 0 and whole_rows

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
    for line in islice(feed.record(), _LINES_ABOVE_HEADER):
        tables = [
            _Table(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []), delimiter)
            for delimiter in delimiters
        ]
        table = max(tables, key=lambda table: (len(columns(table.header, text_column)), len(table.header)))
        if "text" in columns(table.header, text_column):
            return table
        first = first or table.header
    raise InputError(no_text_column(first, text_column))
