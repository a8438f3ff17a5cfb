"""Group a file's rows into articles, in constant memory, however far apart an article's rows are."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

import orjson

from pcl.records.articles import Article, NewsRow
from pcl.records.errors import TemporaryFolderError
from pcl.text.words import digest

_BATCH_CHARACTERS = 4_000_000
_BATCH_PARAGRAPHS = 10_000

_RUNS_BY_ARTICLE = """
    SELECT run.key, run.named_by, run.rows FROM runs AS head CROSS JOIN runs AS run USING (key)
    WHERE head.rowid = (SELECT min(rowid) FROM runs WHERE key = head.key) ORDER BY head.rowid, run.rowid
"""
_get_details = itemgetter(slice(3, -1))  # of a NewsRow: all but its line, paragraphs, id and `date_error`
_HOST = re.compile(r"//(?:[^/?#]*@)?(?:www\.)?([^/?#]*)")

# A row that has only the details, and the line, paragraphs and id of each row that shares them.
_Run = tuple[NewsRow, list[Any]]


class Delivery:
    """The articles that one input delivers, in the order of their first rows.

    The rows are kept in a temporary database. Each record there is a run: consecutive rows of one article
    that have the same details. `paragraphs` counts the body paragraphs read.
    """

    def __init__(self, rows: Iterable[NewsRow]) -> None:
        # An SQLite database with an empty name is private to this process, spills to disk and deletes itself.
        self._spool = sqlite3.connect("")
        self.paragraphs = 0
        with self._report_full_disk():
            self._spool.executescript("PRAGMA journal_mode = OFF; CREATE TABLE runs (key, named_by, rows)")
            self._spool.executemany("INSERT INTO runs VALUES (?, ?, ?)", self._encode_runs(rows))
            self._spool.execute("CREATE INDEX runs_by_key ON runs (key)")

    def close(self) -> None:
        self._spool.close()

    def read_batches(self) -> Iterator[list[Article]]:
        """Yield the articles in batches that are small enough for one transaction, with no key twice."""
        batch, paragraphs, characters = list[Article](), 0, 0
        with self._report_full_disk():
            for (key, named_by), records in groupby(self._spool.execute(_RUNS_BY_ARTICLE), itemgetter(0, 1)):
                runs = []
                for _, _, record in records:
                    details, rows = orjson.loads(record)
                    runs.append((NewsRow(0, (), None, *details), rows))
                    characters += len(record)
                for number, story in enumerate(_split_stories(named_by, runs)):
                    if number:
                        yield batch
                        batch = []
                    batch.append(article := _merge_runs(key, named_by, story))
                    paragraphs += len(article.body)
                if paragraphs >= _BATCH_PARAGRAPHS or characters >= _BATCH_CHARACTERS:
                    yield batch
                    batch, paragraphs, characters = [], 0, 0
        if batch:
            yield batch

    def _encode_runs(self, rows: Iterable[NewsRow]) -> Iterator[tuple[str, str, bytes]]:
        for details, alike in groupby(rows, _get_details):
            for identity, group in groupby(alike, _identify_article):
                run = [row[:3] for row in group]
                self.paragraphs += sum([len(paragraphs) for _, paragraphs, _ in run])
                yield digest(json.dumps(identity)), identity[0], orjson.dumps((details, run))

    @contextmanager
    def _report_full_disk(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            self.close()
            raise TemporaryFolderError(str(error)) from error


def make_link_key(url: str) -> str:
    """Return the key of the article that has this link."""
    return digest(json.dumps(("url", url)))


def _identify_article(row: NewsRow) -> tuple[Any, ...]:
    """Return the values that name a row's article. Stored keys are hashes of them: do not change them.

    An id alone is not enough, because many files number their rows from 1.
    """
    if row.identity:
        return "file", row.identity
    if row.url:
        return "url", row.url
    if row.id and row.title:
        return "title", row.source, row.id, row.title
    if row.guid:
        return "guid", row.source, row.guid
    return "text", row.source, row.id, row.title, row.paragraphs


def _split_stories(named_by: str, runs: list[_Run]) -> Iterable[list[_Run]]:
    """Separate the runs under one key by their guids or, if an id and a title name them, by their days.

    A run that has neither belongs with the run before it.
    """
    if len(runs) == 1:
        return [runs]
    marks = [row.guid or (named_by == "title" and str(row.published_at or "")[:10]) for row, _ in runs]
    current = next(filter(None, marks), None)
    stories: dict[object, list[_Run]] = {}
    for mark, run in zip(marks, runs, strict=True):
        current = mark or current
        stories.setdefault(current, []).append(run)
    return stories.values()


def _merge_runs(key: str, named_by: str, runs: list[_Run]) -> Article:
    """Build an article. Each detail comes from the first row that has it, and repeated rows are dropped."""
    first, rows = runs[0]
    details, captions = first, first.captions
    for later, later_rows in runs[1:]:
        details = NewsRow._make([value or other for value, other in zip(details, later, strict=True)])
        captions += later.captions
        rows += later_rows
    body = [(text, line, row_id) for line, paragraphs, row_id in rows for text in paragraphs]
    read = len(body)
    if len(rows) > 1:
        distinct: dict[object, Any] = {}
        for line, paragraphs, row_id in rows:
            distinct.setdefault((row_id, *paragraphs), (line, paragraphs, row_id))
        if len(distinct) < len(rows):
            body = [(text, line, id) for line, paragraphs, id in distinct.values() for text in paragraphs]
    return Article(
        key,
        details.guid and _hash_guid(details),
        details.source,
        details.url,
        details.title,
        details.published_at and datetime.fromisoformat(str(details.published_at)),  # JSON made it a string
        details.country,
        details.author,
        details.section,
        first.is_summary,
        named_by,
        details.standfirst,
        captions,
        body,
        read - len(body),
    )


def _hash_guid(row: NewsRow) -> str:
    """Hash a guid. Unless it is a URI, it is unique only on its own site, so the site is hashed with it."""
    host = _HOST.search(row.url or "")
    site = "" if ":" in str(row.guid) else host[1].lower() if host else row.source
    return digest(f"{site} {row.guid}")
