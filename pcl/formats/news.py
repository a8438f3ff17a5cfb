"""News rows from any file that pcl reads. The large libraries load only for their own formats."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from pcl.formats import kinds, tables, values
from pcl.formats.documents import Origin, date_or_fault
from pcl.formats.readers import plain, wordpress
from pcl.formats.rows import Row
from pcl.records.articles import NewsRow, RejectedRow
from pcl.records.errors import InputError
from pcl.text.dates import DateOrder, evident_order


def read_news(
    path: Path, origin: Origin | None = None, kind: str | None = None
) -> Iterator[NewsRow | RejectedRow]:
    origin = origin or Origin(str(path))
    kind = kind or kinds.kind_of(path, origin.text_column)
    if kind in kinds.TABLES:
        yield from _table(path, kind, origin)
    elif kind == ".wxr":
        yield from wordpress.read(path, origin)
    elif kind == ".xml":
        from pcl.formats.readers import feeds

        yield from feeds.read(path, origin)
    else:
        for row in plain.read(path) if kind == ".txt" else [_document(path, kind, origin)]:
            yield row if isinstance(row, RejectedRow) or row.url else row._replace(identity=origin.name)


def _document(path: Path, kind: str, origin: Origin) -> NewsRow | RejectedRow:
    if kind == ".md":
        from pcl.formats.readers import markdown

        return markdown.read(path, origin)
    if kind == ".docx":
        from pcl.formats.readers import word

        return word.read(path, origin)
    from pcl.formats.readers import pages

    return pages.read(path, origin)


def _table(path: Path, kind: str, origin: Origin) -> Iterator[NewsRow | RejectedRow]:
    file_order = cache(lambda: origin.dates or _order_in(path, kind, origin.text_column))
    for row in tables.rows_of(path, kind, origin.text_column):
        if isinstance(row, RejectedRow):
            yield row
            continue
        cells = row.cells
        published_at = date_fault = None
        if "published_at" in cells:
            try:
                published_at, date_fault = date_or_fault(date := row.get("published_at"), None)
                if date_fault:
                    published_at, date_fault = date_or_fault(date, file_order())
            except InputError as error:
                date_fault = str(error)
        try:
            yield NewsRow(
                row.line,
                tuple(map(values.checked, values.paragraphs(row.text()))),
                row.get("id") if "id" in cells else None,
                row.get("url") if "url" in cells else None,
                row.prose("title") if "title" in cells else None,
                published_at,
                row.get("source") if "source" in cells else None,
                row.get("country") if "country" in cells else None,
                date_fault,
            )
        except InputError as error:
            yield row.rejected(error)


def _order_in(path: Path, kind: str, text_column: str | None) -> DateOrder | None:
    """The one order that a file's unambiguous dates agree on."""
    orders = set()
    with suppress(InputError):  # the main pass reports it
        for row in tables.rows_of(path, kind, text_column):
            if isinstance(row, Row):
                orders.add(evident_order(str(row.cells.get("published_at"))))
    orders.discard(None)
    return orders.pop() if len(orders) == 1 else None
