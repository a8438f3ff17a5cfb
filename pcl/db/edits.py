"""Queries that find the earlier version of an article that only its text identifies."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import sqlalchemy as sa

from pcl.db import bulk
from pcl.db.engine import upsert
from pcl.db.tables.news import article_marks, articles, paragraphs
from pcl.records.articles import Article

_CURRENT = paragraphs.c.superseded_at.is_(None)


def find_positions(connection: sa.Connection, keys: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Return, by key, the file id and the line that each of these articles last came from."""
    query = (
        sa.select(articles.c.key, paragraphs.c.file_id, paragraphs.c.line)
        .join_from(articles, paragraphs)
        .where(bulk.match_any(connection, articles.c.key, keys), _CURRENT)
    )
    return {row.key: (row.file_id, row.line) for row in connection.execute(query)}


def find_keys_between(
    connection: sa.Connection, file_id: int, after: int, before: int | None, limit: int
) -> list[str]:
    """Return the keys of the articles without a link that came from between two lines of a file, in order."""
    query = (
        sa.select(articles.c.key)
        .join_from(paragraphs, articles)
        .where(
            paragraphs.c.file_id == file_id, paragraphs.c.line > after, paragraphs.c.position == 0, _CURRENT
        )
        .where(articles.c.url.is_(None), sa.true() if before is None else paragraphs.c.line < before)
    )
    return list(connection.scalars(query.order_by(paragraphs.c.line).limit(limit)))


def find_keys_by_mark(connection: sa.Connection, marks: Sequence[str]) -> dict[str, str]:
    """Return the article key for each mark. A mark is a hash of a paragraph and its article's details."""
    query = sa.select(article_marks.c.mark, articles.c.key).join_from(article_marks, articles)
    found = connection.execute(query.where(bulk.match_any(connection, article_marks.c.mark, marks)))
    return {row.mark: row.key for row in found}


def set_marks(connection: sa.Connection, article_ids: Mapping[str, int]) -> None:
    """Store which article each mark belongs to. A mark that several articles share points to the latest."""
    upsert(connection, article_marks, [{"mark": mark, "article_id": id} for mark, id in article_ids.items()])


def load_articles(connection: sa.Connection, keys: Iterable[str]) -> dict[str, Article]:
    """Return the articles with these keys, by key, with their current paragraphs."""
    wanted = bulk.match_any(connection, articles.c.key, list(keys))
    query = sa.select(articles.c.key, *paragraphs.c["text", "line", "row_id"]).join_from(articles, paragraphs)
    texts = defaultdict(list)
    for key, text, line, row_id in connection.execute(query.where(wanted, _CURRENT).order_by("position")):
        texts[key].append((text, line, row_id))
    details = sa.select(*articles.c["key", "source", "url", "title", "published_at", "country"]).where(wanted)
    return {
        row.key: Article._make((*row, False, True, texts[row.key], len(texts[row.key])))
        for row in connection.execute(details)
        if row.key in texts
    }


def change_key(connection: sa.Connection, old: str, new: str) -> None:
    """Change an article's key, unless another process has already stored an article under the new key."""
    taken = articles.alias()
    is_free = ~sa.exists().where(taken.c.key == new)
    connection.execute(articles.update().where(articles.c.key == old, is_free).values(key=new))
