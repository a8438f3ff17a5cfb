"""Group a file's rows into articles, in constant memory, however far apart an article's rows are."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from operator import itemgetter

import orjson

from pcl.records.articles import Article, NewsRow
from pcl.text.words import digest

_PAGE_CHARACTERS = 4_000_000
_PAGE_PARAGRAPHS = 10_000

_RUNS_BY_ARTICLE = """
    SELECT run.key, run.is_nameless, run.rows FROM runs AS head CROSS JOIN runs AS run USING (key)
    WHERE head.rowid = (SELECT min(rowid) FROM runs WHERE key = head.key) ORDER BY head.rowid, run.rowid
"""


class Delivery:
    """The articles that one input delivers, in the order of their first rows.

    The rows are kept in a temporary database, so the articles can be iterated over more than once. Each
    record there is a run: consecutive rows of one article.

    `paragraphs` counts all paragraphs read. `nameless` counts the runs that only their text identifies.
    """

    def __init__(self, rows: Iterable[NewsRow]) -> None:
        # An SQLite database with an empty name is private to this process, spills to disk and deletes itself.
        self._spool = sqlite3.connect("")
        self._spool.executescript("PRAGMA journal_mode = OFF; CREATE TABLE runs (key, is_nameless, rows)")
        self.paragraphs = self.nameless = 0
        self._spool.executemany("INSERT INTO runs VALUES (?, ?, ?)", self._encode_runs(rows))
        self._spool.execute("CREATE INDEX runs_by_key ON runs (key)")

    def close(self) -> None:
        self._spool.close()

    def __contains__(self, key: str) -> bool:
        return self._spool.execute("SELECT 1 FROM runs WHERE key = ?", [key]).fetchone() is not None

    def sample(self, size: int) -> list[str]:
        """Return up to `size` article keys. Keys are hashes, so the smallest ones are a random sample."""
        query = "SELECT DISTINCT key FROM runs ORDER BY key LIMIT ?"
        return [key for (key,) in self._spool.execute(query, [size])]

    def pages(self) -> Iterator[list[Article]]:
        """Yield the articles in batches (pages) that are small enough for one transaction."""
        page, paragraphs, characters = [], 0, 0
        for (key, is_nameless), runs in groupby(self._spool.execute(_RUNS_BY_ARTICLE), itemgetter(0, 1)):
            rows = [NewsRow(*fields) for _, _, run in runs for fields in orjson.loads(run)]
            page.append(article := _merge_rows(key, bool(is_nameless), rows))
            paragraphs += len(article.texts)
            characters += sum([len(text) for text, _, _ in article.texts])
            if paragraphs >= _PAGE_PARAGRAPHS or characters >= _PAGE_CHARACTERS:
                yield page
                page, paragraphs, characters = [], 0, 0
        if page:
            yield page

    def _encode_runs(self, rows: Iterable[NewsRow]) -> Iterator[tuple[str, bool, bytes]]:
        for identity, group in groupby(rows, _identify_article):
            run, is_nameless = list(group), identity[0] == "text"
            self.paragraphs += sum([len(row.paragraphs) for row in run])
            self.nameless += is_nameless
            # A row's last field is its `date_error`, which has been reported by now.
            yield digest(json.dumps(identity)), is_nameless, orjson.dumps([row[:-1] for row in run])


def _identify_article(row: NewsRow) -> tuple[object, ...]:
    """Return the values that identify a row's article. Stored keys are hashes of them: do not change them.

    An id alone is not enough, because many files number their rows from 1.
    """
    if row.identity:
        return "file", row.identity
    if row.url:
        return "url", row.url
    if row.id and row.title:
        return "title", row.source, row.id, row.title
    return "text", row.source, row.id, row.title, row.paragraphs


def _merge_rows(key: str, is_nameless: bool, rows: list[NewsRow]) -> Article:
    """Build an article. Each detail comes from the first row that has it, and repeated rows are dropped."""
    source = url = title = date = country = None
    distinct: dict[object, NewsRow] = {}
    read = 0
    for row in rows:
        source, url, title = source or row.source, url or row.url, title or row.title
        date, country = date or row.published_at, country or row.country
        distinct.setdefault((row.id, *row.paragraphs), row)
        read += len(row.paragraphs)
    texts = [(text, row.line, row.id) for row in distinct.values() for text in row.paragraphs]
    published_at = datetime.fromisoformat(str(date)) if date else None  # JSON made it a string
    is_summary = rows[0].is_summary
    return Article(key, source, url, title, published_at, country, is_summary, is_nameless, texts, read)
