"""Gathering a file's rows into articles, in flat memory however far apart an article's rows lie."""

import json
import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter

from pcl.articles import Article, NewsRow
from pcl.text import digest


def articles(rows: Iterable[NewsRow], one_article: str | None = None) -> Iterator[Article]:
    """In the order of their first rows. With `one_article`, all rows belong to the article of that name."""
    # A nameless SQLite database is private to this process, spills to disk and deletes itself.
    with closing(sqlite3.connect("")) as spool:
        spool.execute("CREATE TABLE rows (key TEXT, row BLOB)")
        spool.executemany(
            "INSERT INTO rows VALUES (?, ?)", ((_key(row, one_article), pickle.dumps(row)) for row in rows)
        )
        ordered = spool.execute(
            "SELECT key, row FROM rows ORDER BY min(rowid) OVER (PARTITION BY key), rowid"
        )
        for key, group in groupby(ordered, key=itemgetter(0)):
            read: list[NewsRow] = [pickle.loads(row) for _, row in group]
            distinct: dict[object, NewsRow] = {}
            for row in read:
                distinct.setdefault((row.id, row.paragraphs), row)
            yield Article(key, list(distinct.values()), sum(len(row.paragraphs) for row in read))


def _key(row: NewsRow, one_article: str | None) -> str:
    """An id alone names no article, since many files number their rows from 1."""
    if one_article:
        identity: list[object] = ["file", one_article]
    elif row.url:
        identity = ["url", row.url]
    elif row.id and row.title:
        identity = ["title", row.source, row.id, row.title]
    else:
        identity = ["text", row.source, row.id, row.title, row.paragraphs]
    return digest(json.dumps(identity))
