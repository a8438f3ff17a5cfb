"""Articles and their paragraphs. A replaced paragraph is marked, never deleted."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from pcl.articles import Article, Paragraph
from pcl.communities import mentioned
from pcl.db.tables.base import now
from pcl.db.tables.news import articles, paragraphs
from pcl.text import digest

_DETAILS = ("source", "url", "title", "published_at", "country")
_PLACE = ("position", "file_id", "line", "row_id")


def store_articles(connection: sa.Connection, incoming: Sequence[Article]) -> dict[str, int]:
    """The id for each key. A detail that a delivery leaves out keeps its stored value."""
    query = articles.select().where(articles.c.key.in_([article.key for article in incoming]))
    stored = {row["key"]: row for row in connection.execute(query).mappings()}
    ids = {key: row["id"] for key, row in stored.items()}
    new = []
    for article in incoming:
        details = {name: article.detail(name) for name in _DETAILS}
        if (row := stored.get(article.key)) is None:
            new.append({"key": article.key, **details})
        elif changes := {name: value for name, value in details.items() if value and value != row[name]}:
            connection.execute(articles.update().where(articles.c.id == row["id"]).values(changes))
    if new:
        inserted = connection.execute(articles.insert().returning(articles.c.key, articles.c.id), new)
        ids |= {row.key: row.id for row in inserted}
    return ids


def current_paragraphs(connection: sa.Connection, article_ids: Sequence[int]) -> dict[int, list[Paragraph]]:
    """By article, in reading order."""
    query = sa.select(*paragraphs.c["id", "article_id", "text", *_PLACE]).where(
        paragraphs.c.article_id.in_(article_ids), paragraphs.c.superseded_at.is_(None)
    )
    found = defaultdict(list)
    for row in connection.execute(query.order_by(paragraphs.c.position)).mappings():
        found[row["article_id"]].append(Paragraph(**row))
    return found


def article_ids(connection: sa.Connection, paragraph_ids: Sequence[int]) -> dict[int, int]:
    """By paragraph id."""
    query = sa.select(paragraphs.c.id, paragraphs.c.article_id).where(paragraphs.c.id.in_(paragraph_ids))
    return {paragraph: article for paragraph, article in connection.execute(query)}


def openings(connection: sa.Connection, article_ids: Sequence[int]) -> dict[int, str]:
    """The start of each article: all of a usual one, and a bounded part of a book."""
    query = sa.select(paragraphs.c.article_id, sa.func.substr(paragraphs.c.text, 1, 2000)).where(
        paragraphs.c.article_id.in_(article_ids),
        paragraphs.c.superseded_at.is_(None),
        paragraphs.c.position < 100,
    )
    found = defaultdict(list)
    for article, text in connection.execute(query.order_by(paragraphs.c.position)):
        found[article].append(text)
    return {article: "\n".join(texts) for article, texts in found.items()}


def add_paragraphs(connection: sa.Connection, new: Sequence[Paragraph]) -> None:
    rows = [
        {name: getattr(paragraph, name) for name in ("article_id", "text", *_PLACE)}
        | {"digest": digest(paragraph.text), "communities": ",".join(mentioned(paragraph.text))}
        for paragraph in new
    ]
    if rows:
        connection.execute(paragraphs.insert(), rows)


def move_paragraphs(connection: sa.Connection, moved: Sequence[Paragraph]) -> None:
    _update(
        connection, [{"target": each.id} | {name: getattr(each, name) for name in _PLACE} for each in moved]
    )


def supersede_paragraphs(connection: sa.Connection, gone: Sequence[Paragraph]) -> None:
    _update(connection, [{"target": paragraph.id, "superseded_at": now()} for paragraph in gone])


def _update(connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(paragraphs.update().where(paragraphs.c.id == sa.bindparam("target")), rows)
