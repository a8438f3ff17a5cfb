"""News rows from any file that pcl reads."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path

from pcl.articles import NewsRow, RejectedRow
from pcl.dates import AmbiguousDateError, DateOrder, evident_order, parse_date
from pcl.errors import InputError
from pcl.formats import plain, tables, values
from pcl.formats.rows import Row

SUFFIXES = (*tables.SUFFIXES, ".txt")


def is_one_article(path: Path) -> bool:
    return path.suffix.lower() == ".txt"


def read_news(
    path: Path, text_column: str | None = None, dates: DateOrder | None = None
) -> Iterator[NewsRow | RejectedRow]:
    if is_one_article(path):
        yield from plain.read(path)
        return
    file_order = cache(lambda: dates or _order_in(path, text_column))
    for row in tables.read_table(path, text_column):
        if isinstance(row, RejectedRow):
            yield row
            continue
        try:
            published_at, date_fault = _date(row, file_order)
            yield NewsRow(
                line=row.line,
                paragraphs=tuple(map(values.checked, values.paragraphs(row.text()))),
                id=row.get("id"),
                url=row.get("url"),
                title=row.get("title"),
                published_at=published_at,
                source=row.get("source"),
                country=row.get("country"),
                date_fault=date_fault,
            )
        except InputError as error:
            yield row.rejected(error)


def _date(row: Row, file_order: Callable[[], DateOrder | None]) -> tuple[datetime | None, str | None]:
    """The date, or what is wrong with it: a bad date doesn't cost the text."""
    try:
        if (cell := row.get("published_at")) is None:
            return None, None
        try:
            return parse_date(cell), None
        except AmbiguousDateError:
            return parse_date(cell, file_order()), None
    except AmbiguousDateError as error:
        return None, f"{error}; ingest the file with --dates day-first or --dates month-first"
    except InputError as error:
        return None, str(error)


def _order_in(path: Path, text_column: str | None) -> DateOrder | None:
    """The one order that a file's unambiguous dates agree on."""
    orders = set()
    with suppress(InputError):  # the main pass reports it
        for row in tables.read_table(path, text_column):
            if isinstance(row, Row):
                orders.add(evident_order(str(row.cells.get("published_at"))))
    orders.discard(None)
    return orders.pop() if len(orders) == 1 else None
