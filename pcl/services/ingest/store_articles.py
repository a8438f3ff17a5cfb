"""Store the articles read from one input."""

from dataclasses import dataclass
from functools import partial

from pcl.db import Connection, edits, files, news
from pcl.formats.grouping import Delivery
from pcl.formats.http.addresses import remove_credentials
from pcl.progress import progress
from pcl.records.articles import Article, Paragraph
from pcl.services.counts import Counts
from pcl.services.ingest.match_edits import compute_marks, match_edits
from pcl.services.ingest.reading import Reading
from pcl.services.ingest.revision import Revision

_MIN_PARAGRAPHS_FOR_BAR = 100_000


@dataclass
class Ingested(Counts):
    """The counts of an ingest run. `rejected` counts rows and whole inputs; the others count paragraphs."""

    new: int = 0
    unchanged: int = 0
    superseded: int = 0
    rejected: int = 0


def store_articles(delivery: Delivery, reading: Reading, counts: Ingested) -> None:
    """Store the articles, in one transaction per batch, and add to `counts`."""
    match_edits(reading.db, delivery, reading.file_id)
    total = delivery.paragraphs if delivery.paragraphs >= _MIN_PARAGRAPHS_FOR_BAR else 0
    with progress("Storing", total, "paragraphs") as bar:
        for page in delivery.pages():
            with reading.db.write() as connection:
                new, superseded = _store_page(connection, page, reading)
            read = sum([article.paragraphs_read for article in page])
            counts.new += new
            counts.unchanged += read - new
            counts.superseded += superseded
            bar.update(read)


def _store_page(connection: Connection, page: list[Article], reading: Reading) -> tuple[int, int]:
    """Store a batch of articles. Return the numbers of new and of superseded paragraphs."""
    stored = news.load_articles(connection, [article.key for article in page])
    current = news.load_current_paragraphs(connection, [row["id"] for row in stored.values()])
    revision = Revision()
    unknown = []
    marked: dict[str, int] = {}
    for article in page:
        if (row := stored.get(article.key)) is None:
            unknown.append(_strip_credentials(article) if article.url else article)
        elif row["is_summary"] or not article.is_summary:  # a summary never replaces the full text
            news.update_article(connection, row, _strip_credentials(article))
            incoming = [
                Paragraph(row["id"], text, reading.file_id, line, id) for text, line, id in article.texts
            ]
            is_whole = partial(_is_whole, connection, reading, article)
            replaces_all = article.is_nameless or bool(row["is_summary"])
            revision.add(current.get(row["id"], []), incoming, is_whole, replaces_all=replaces_all)
            marked |= dict.fromkeys(compute_marks(article), row["id"])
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
    marked |= {
        mark: id for id, article in added if article.paragraphs_read > 1 for mark in compute_marks(article)
    }
    edits.set_marks(connection, marked)
    return len(revision.new) + len(first_versions), len(revision.superseded)


def _strip_credentials(article: Article) -> Article:
    url = article.url and remove_credentials(article.url)
    return article if url == article.url else article._replace(url=url)


def _is_whole(connection: Connection, reading: Reading, article: Article) -> bool:
    """Return whether all of the article's rows were read, with none rejected."""
    if article.is_nameless:  # it is one row
        return True
    name = article.url or article.title or ""
    return reading.whole and not files.is_in_rejected_rows(connection, reading.file_id, name)
