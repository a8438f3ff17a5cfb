"""Gathering a file's rows into articles, in flat memory however far apart an article's rows lie."""

import json
import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

from pcl.records.articles import Article, NewsRow, Text
from pcl.text.words import digest

_PAGE_CHARACTERS = 4_000_000
_PAGE_PARAGRAPHS = 10_000

_as_json = json.JSONEncoder(check_circular=False).encode
_as_article = partial(tuple.__new__, Article)


class Delivery:
    """A file's articles, in the order of their first rows. They can be gone through more than once.

    Rows that follow each other are joined as they come, and go to disk a page at a time. Only the runs of
    an article that is scattered over the file are then looked up one by one.
    """

    def __init__(self, rows: Iterable[NewsRow]) -> None:
        # A nameless SQLite database is private to this process, spills to disk and deletes itself.
        self._spool = sqlite3.connect("")
        self._spool.executescript("""
            PRAGMA journal_mode = OFF;
            CREATE TABLE pages (runs BLOB);
            CREATE TABLE runs (key TEXT);
            CREATE TABLE scattered (number INTEGER PRIMARY KEY, key TEXT, run BLOB);
        """)
        self.paragraphs = self.nameless = 0
        for page in _pages(_run(identity, rows) for identity, rows in groupby(rows, _identity)):
            self._spool.execute("INSERT INTO pages VALUES (?)", [pickle.dumps(page)])
            self._spool.execute(
                "INSERT INTO runs SELECT value FROM json_each(?)", [_as_json([run[0] for run in page])]
            )
            self.paragraphs += sum([run[-1] for run in page])
            self.nameless += sum([run[-3] for run in page])
        self._set_scattered_runs_aside()

    def close(self) -> None:
        self._spool.close()

    def __contains__(self, key: str) -> bool:
        return self._spool.execute("SELECT 1 FROM runs WHERE key = ?", [key]).fetchone() is not None

    def sample(self, size: int) -> list[str]:
        """Keys are digests, so the first in their order lie all over the file."""
        return [
            key
            for (key,) in self._spool.execute("SELECT DISTINCT key FROM runs ORDER BY key LIMIT ?", [size])
        ]

    def pages(self) -> Iterator[list[Article]]:
        for first, runs, scattered in self._numbered_pages():
            if not scattered:
                yield runs
                continue
            numbered = enumerate(runs, first)
            found = (self._gathered(number, run) if number in scattered else run for number, run in numbered)
            yield from _pages(filter(None, found))

    def _numbered_pages(self) -> Iterator[tuple[int, list[Article], set[int]]]:
        first = 1
        for (page,) in self._spool.execute("SELECT runs FROM pages ORDER BY rowid"):
            runs = list(map(_as_article, pickle.loads(page)))
            query = "SELECT number FROM scattered WHERE number >= ? AND number < ?"
            yield (
                first,
                runs,
                {number for (number,) in self._spool.execute(query, [first, first + len(runs)])},
            )
            first += len(runs)

    def _set_scattered_runs_aside(self) -> None:
        self._spool.execute("CREATE INDEX runs_by_key ON runs (key)")
        found = self._spool.execute("""
            INSERT INTO scattered SELECT rowid, key, NULL FROM runs
            WHERE key IN (SELECT key FROM runs GROUP BY key HAVING count(*) > 1) ORDER BY rowid
        """)
        if found.rowcount:
            self._spool.execute("CREATE INDEX scattered_by_key ON scattered (key)")
            for first, runs, scattered in self._numbered_pages():
                self._spool.executemany(
                    "UPDATE scattered SET run = ? WHERE number = ?",
                    [(pickle.dumps(tuple(runs[number - first])), number) for number in sorted(scattered)],
                )

    def _gathered(self, number: int, run: Article) -> Article | None:
        """The whole article in place of its first run, and nothing in place of the others."""
        found = self._spool.execute(
            "SELECT number, run FROM scattered WHERE key = ? ORDER BY number", [run.key]
        )
        if found.fetchone()[0] != number:
            return None
        runs = [run, *(_as_article(pickle.loads(later)) for _, later in found)]
        source, url, title, published_at, country = (_first(runs, place) for place in range(1, 6))
        texts = _without_repeats(
            [list(row) for each in runs for _, row in groupby(each.texts, lambda text: text[1])]
        )
        read = sum(each.paragraphs_read for each in runs)
        return Article(
            run.key, source, url, title, published_at, country, run.is_summary, run.is_nameless, texts, read
        )


def _identity(row: NewsRow) -> tuple[object, ...]:
    """An id alone names no article, since many files number their rows from 1. Stored keys depend on this."""
    if row.identity:
        return "file", row.identity
    if row.url:
        return "url", row.url
    if row.id and row.title:
        return "title", row.source, row.id, row.title
    return "text", row.source, row.id, row.title, row.paragraphs


def _run(identity: tuple[object, ...], group: Iterable[NewsRow]) -> Any:
    """An article's fields as a plain tuple, which pickles several times faster."""
    rows = list(group)
    line, paragraphs, row_id, url, title, published_at, source, country, _, _, is_summary = rows[0]
    if len(rows) == 1:
        texts, read = [(text, line, row_id) for text in paragraphs], len(paragraphs)
    else:
        url, title, published_at, source, country = [_first(rows, place) for place in range(3, 8)]
        texts = [(text, row.line, row.id) for row in rows for text in row.paragraphs]
        read = len(texts)
        if len({text for text, _, _ in texts}) < read:
            texts = _without_repeats([[(text, row.line, row.id) for text in row.paragraphs] for row in rows])
    key = digest(_as_json(identity))
    return key, source, url, title, published_at, country, is_summary, identity[0] == "text", texts, read


def _first(records: Iterable[tuple[Any, ...]], place: int) -> Any:
    for record in records:
        if record[place]:
            return record[place]
    return None


def _without_repeats(rows: list[list[Text]]) -> list[Text]:
    distinct: dict[object, list[Text]] = {}
    for row in rows:
        distinct.setdefault(tuple((text, row_id) for text, _, row_id in row), row)
    return [text for row in distinct.values() for text in row]


def _pages(articles: Iterable[Article]) -> Iterator[list[Article]]:
    page, paragraphs, characters = [], 0, 0
    for article in articles:
        page.append(article)
        for text, _, _ in article[-2]:
            paragraphs += 1
            characters += len(text)
        if paragraphs >= _PAGE_PARAGRAPHS or characters >= _PAGE_CHARACTERS:
            yield page
            page, paragraphs, characters = [], 0, 0
    if page:
        yield page
