"""Read news rows from a file in any supported format. Large libraries are imported only when needed."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from pcl.formats import kinds, tables, values
from pcl.formats.documents import Origin, try_parse_date
from pcl.formats.readers import plain, wordpress
from pcl.formats.rows import Row
from pcl.records.articles import NewsRow, RejectedRow
from pcl.records.errors import InputError
from pcl.text.dates import DateOrder, infer_date_order


def read_news(
    path: Path, origin: Origin | None = None, kind: str | None = None
) -> Iterator[NewsRow | RejectedRow]:
    origin = origin or Origin(str(path))
    kind = kind or kinds.detect_kind(path, origin.text_column)
    if kind in kinds.TABLES:
        yield from _read_table(path, kind, origin)
    elif kind == ".wxr":
        yield from wordpress.read(path, origin)
    elif kind == ".xml":
        from pcl.formats.readers import feeds

        yield from feeds.read(path, origin)
    else:
        for row in plain.read(path) if kind == ".txt" else [_read_document(path, kind, origin)]:
            yield row if isinstance(row, RejectedRow) or row.url else row._replace(identity=origin.name)


def find_next_page(path: Path, kind: str, url: str) -> str | None:
    """Return the absolute URL of the next page of a feed that was fetched from `url`, if it names one."""
    if kind != ".xml":
        return None
    from pcl.formats.readers import feeds

    return feeds.find_next_link(path, url)


def _read_document(path: Path, kind: str, origin: Origin) -> NewsRow | RejectedRow:
    if kind == ".md":
        from pcl.formats.readers import markdown

        return markdown.read(path, origin)
    if kind == ".docx":
        from pcl.formats.readers import word

        return word.read(path, origin)
    from pcl.formats.readers import pages

    return pages.read(path, origin)


def _read_table(path: Path, kind: str, origin: Origin) -> Iterator[NewsRow | RejectedRow]:
    file_order = cache(lambda: origin.dates or _infer_date_order(path, kind, origin.text_column))
    for row in tables.read_rows(path, kind, origin.text_column):
        if isinstance(row, RejectedRow):
            yield row
            continue
        cells = row.cells
        published_at = date_error = None
        if "published_at" in cells:
            try:
                published_at, date_error = try_parse_date(date := row.get("published_at"), None)
                if date_error:
                    published_at, date_error = try_parse_date(date, file_order())
            except InputError as error:
                date_error = error
        try:
            yield NewsRow(
                row.line,
                tuple(map(values.check_length, values.split_paragraphs(row.text()))),
                row.get("id") if "id" in cells else None,
                row.get("url") if "url" in cells else None,
                row.prose("title") if "title" in cells else None,
                published_at,
                row.get("source") if "source" in cells else None,
                row.get("country") if "country" in cells else None,
                date_error=date_error,
            )
        except InputError as error:
            yield row.rejected(error)


def _infer_date_order(path: Path, kind: str, text_column: str | None) -> DateOrder | None:
    """Return the day/month order that all of a file's unambiguous dates share, or None."""
    orders = set()
    with suppress(InputError):  # the main pass reports it
        for row in tables.read_rows(path, kind, text_column):
            if isinstance(row, Row):
                orders.add(infer_date_order(str(row.cells.get("published_at"))))
    orders.discard(None)
    return orders.pop() if len(orders) == 1 else None
