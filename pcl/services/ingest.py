"""Storing news."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pcl.articles import Article, NewsRow, Paragraph
from pcl.chunks import chunks
from pcl.dates import DateOrder
from pcl.db import Connection, files, news
from pcl.formats.grouping import articles
from pcl.formats.news import SUFFIXES, is_one_article, read_news
from pcl.services.counts import Counts
from pcl.services.reading import Reading, files_to_read, report_rejected, stored_name
from pcl.services.revision import Revision
from pcl.services.workspace import Workspace
from pcl.text import digest

log = logging.getLogger(__name__)

_ARTICLES_A_TRANSACTION = 500


@dataclass
class Ingested(Counts):
    """Paragraphs, but for `rejected`, which counts rows and whole files."""

    new: int = 0
    unchanged: int = 0
    superseded: int = 0
    rejected: int = 0


def ingest(
    workspace: Workspace,
    paths: Iterable[Path],
    text_column: str | None = None,
    dates: DateOrder | None = None,
) -> Ingested:
    """Content that was read before, under any name, is not read again.

    So a folder that holds an old and a new version of an article stays settled on the new one.
    """
    counts = Ingested()
    for path in files_to_read(paths, SUFFIXES):
        content = _content_digest(path, text_column, dates)
        with workspace.db.read() as connection:
            known = files.already_read(connection, content) if content else None
        if known:
            file_id, paragraphs = known
            counts.unchanged += paragraphs
        else:
            reading = Reading(workspace, path)
            file_id = reading.file_id
            rows = _noting_dates(reading.good(read_news(path, text_column, dates)), path)
            found = articles(rows, stored_name(path) if is_one_article(path) else None)
            paragraphs = 0
            for batch in chunks(found, _ARTICLES_A_TRANSACTION):
                paragraphs += _store(workspace, batch, reading, counts)
            if content and reading.whole:
                with workspace.db.write() as connection:
                    files.finish_reading(connection, file_id, content, paragraphs)
        counts.rejected += report_rejected(workspace, file_id, path)
    return counts


def _content_digest(path: Path, *options: str | None) -> str | None:
    try:
        with path.open("rb") as file:
            return digest(
                f"{hashlib.file_digest(file, 'sha256').hexdigest()} {path.suffix.lower()} {options!a}"
            )
    except OSError:
        return None  # reading the file will report why


def _noting_dates(rows: Iterable[NewsRow], path: Path) -> Iterator[NewsRow]:
    count, first = 0, ""
    for row in rows:
        if row.date_fault:
            count, first = count + 1, first or f"Line {row.line}: {row.date_fault}"
        yield row
    if count:
        log.warning("%s: %d row(s) are stored without their date. %s.", path, count, first)


def _store(workspace: Workspace, batch: list[Article], reading: Reading, counts: Ingested) -> int:
    """Returns how many paragraphs the articles' rows hold."""
    revision = Revision()
    with workspace.db.write() as connection:
        ids = news.store_articles(connection, batch)
        stored = news.current_paragraphs(connection, list(ids.values()))
        for article in batch:
            article_id = ids[article.key]
            incoming = [
                Paragraph(article_id, text, reading.file_id, row.line, row.id)
                for row in article.rows
                for text in row.paragraphs
            ]
            revision.add(
                stored.get(article_id, []), incoming, partial(_is_whole, connection, reading, article)
            )
        news.supersede_paragraphs(connection, revision.superseded)
        news.move_paragraphs(connection, revision.moved)
        news.add_paragraphs(connection, revision.new)
    paragraphs = sum(article.paragraphs_read for article in batch)
    counts.new += len(revision.new)
    counts.unchanged += paragraphs - len(revision.new)
    counts.superseded += len(revision.superseded)
    return paragraphs


def _is_whole(connection: Connection, reading: Reading, article: Article) -> bool:
    name = article.detail("url") or article.detail("title") or ""
    return reading.whole and not files.rejected_mention(connection, reading.file_id, str(name))
