"""Read news rows from a file in any supported format. Large libraries are imported only when needed."""

from collections.abc import Iterator
from pathlib import Path

from pcl.formats import kinds
from pcl.formats.documents import Origin
from pcl.formats.readers import news_tables, plain, wordpress
from pcl.records.articles import NewsRow, RejectedRow


def read_news(
    path: Path, origin: Origin | None = None, kind: str | None = None
) -> Iterator[NewsRow | RejectedRow]:
    origin = origin or Origin(str(path))
    kind = kind or kinds.detect_kind(path, origin.text_column)
    if kind in kinds.TABLES:
        yield from news_tables.read(path, kind, origin)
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
