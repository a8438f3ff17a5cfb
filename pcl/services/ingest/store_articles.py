"""Storing the articles that one file delivers."""

import gc
from dataclasses import dataclass
from functools import partial

from pcl.db import Connection, edits, files, news
from pcl.formats.grouping import Delivery
from pcl.formats.http.addresses import without_credentials
from pcl.progress import progress
from pcl.records.articles import Article, Paragraph
from pcl.services.counts import Counts
from pcl.services.ingest.match_edits import follow_edits, marks
from pcl.services.ingest.reading import Reading
from pcl.services.ingest.revision import Revision

_WORTH_A_BAR = 100_000


@dataclass
class Ingested(Counts):
    """Paragraphs, but for `rejected`, which counts rows and whole files."""

    new: int = 0
    unchanged: int = 0
    superseded: int = 0
    rejected: int = 0


def store(delivery: Delivery, reading: Reading, counts: Ingested) -> None:
    """One transaction for each page of articles."""
    follow_edits(reading.db, delivery, reading.file_id)
    with progress(
        "Storing", delivery.paragraphs * (delivery.paragraphs >= _WORTH_A_BAR), "paragraphs"
    ) as bar:
        for page in delivery.pages():
            with reading.db.write() as connection:
                new, superseded = _store_page(connection, page, reading)
            read = sum([article.paragraphs_read for article in page])
            counts.new += new
            counts.unchanged += read - new
            counts.superseded += superseded
            bar.update(read)
            gc.collect(0)  # ingest makes collections rare, and a page's queries hold its keys in cycles


def _store_page(connection: Connection, page: list[Article], reading: Reading) -> tuple[int, int]:
    """Returns how many paragraphs are new, and how many superseded."""
    stored = news.stored_articles(connection, [article.key for article in page])
    current = news.current_paragraphs(connection, [row["id"] for row in stored.values()])
    revision = Revision()
    unknown = []
    marked: dict[str, int] = {}
    for article in page:
        if (row := stored.get(article.key)) is None:
            unknown.append(_public(article) if article.url else article)
        elif row["is_summary"] or not article.is_summary:  # a summary never takes the full text's place
            news.update_article(connection, row, _public(article))
            incoming = [
                Paragraph(row["id"], text, reading.file_id, line, id) for text, line, id in article.texts
            ]
            is_whole = partial(_is_whole, connection, reading, article)
            replaces_all = article.is_nameless or bool(row["is_summary"])
            revision.add(current.get(row["id"], []), incoming, is_whole, replaces_all=replaces_all)
            marked |= dict.fromkeys(marks(article), row["id"])
    news.supersede_paragraphs(connection, revision.superseded)
    news.move_paragraphs(connection, revision.moved)
    news.add_paragraphs(connection, revision.new)

    added = list(zip(news.add_articles(connection, unknown), unknown, strict=True))
    first_versions = [
        (article_id, text, reading.file_id, line, row_id, position, None)
        for article_id, article in added
        for position, (text, line, row_id) in enumerate(article.texts)
    ]
    news.add_paragraphs(connection, first_versions)
    marked |= {mark: id for id, article in added if article.paragraphs_read > 1 for mark in marks(article)}
    edits.set_marks(connection, marked)
    return len(revision.new) + len(first_versions), len(revision.superseded)


def _public(article: Article) -> Article:
    url = article.url and without_credentials(article.url)
    return article if url == article.url else article._replace(url=url)


def _is_whole(connection: Connection, reading: Reading, article: Article) -> bool:
    if article.is_nameless:  # it is one row
        return True
    name = article.url or article.title or ""
    return reading.whole and not files.rejected_mention(connection, reading.file_id, name)
