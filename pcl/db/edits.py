"""Queries that find the stored version of an article that comes in again."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from pcl.db import bulk
from pcl.db.tables.news import articles, files, paragraphs

StoredArticle = sa.RowMapping


class Period(NamedTuple):
    """The time during which a text was part of its article."""

    text: str
    ingested_at: datetime
    superseded_at: datetime | None


def load_articles(connection: sa.Connection, column: str, values: Sequence[str]) -> dict[str, StoredArticle]:
    """Return the articles by their "key" or "guid_key". Of several with one guid, the latest is returned."""
    if not values:
        return {}
    wanted = (bulk.match_any(connection, articles.c[column], values), articles.c[column].is_not(None))
    rows = connection.execute(articles.select().where(*wanted)).mappings()
    return {row[column]: row for row in sorted(rows, key=lambda row: row["id"])}


def load_history(connection: sa.Connection, article_id: int) -> list[Period]:
    """Return every paragraph that an article has ever had."""
    query = sa.select(*paragraphs.c[Period._fields]).where(paragraphs.c.article_id == article_id)
    return [Period(*row) for row in connection.execute(query)]


def load_texts_at(connection: sa.Connection, path: str, key: str) -> set[str]:
    """Return the current texts that last came from the input `path`, or belong to the article `key`."""
    file_id = sa.select(files.c.id).where(files.c.path == path).scalar_subquery()
    article_id = sa.select(articles.c.id).where(articles.c.key == key).scalar_subquery()
    belongs = sa.or_(paragraphs.c.file_id == file_id, paragraphs.c.article_id == article_id)
    query = sa.select(paragraphs.c.text).where(belongs, paragraphs.c.superseded_at.is_(None))
    return set(connection.scalars(query))


def change_key(connection: sa.Connection, article_id: int, key: str) -> bool:
    """Give an article another key, unless that key is taken. Return whether it was free."""
    taken = articles.alias()
    is_free = ~sa.exists().where(taken.c.key == key)
    change = articles.update().where(articles.c.id == article_id, is_free).values(key=key)
    return connection.execute(change).rowcount > 0
