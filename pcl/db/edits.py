"""Looking for the earlier version of an article that is known only by its content."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import sqlalchemy as sa

from pcl.db import bulk
from pcl.db.engine import upsert
from pcl.db.tables.news import article_marks, articles, paragraphs
from pcl.records.articles import Article

_CURRENT = paragraphs.c.superseded_at.is_(None)


def places(connection: sa.Connection, keys: Sequence[str]) -> dict[str, tuple[int, int]]:
    """The file and the line that last delivered each of these articles."""
    query = (
        sa.select(articles.c.key, paragraphs.c.file_id, paragraphs.c.line)
        .join_from(articles, paragraphs)
        .where(bulk.among(connection, articles.c.key, keys), _CURRENT)
    )
    return {row.key: (row.file_id, row.line) for row in connection.execute(query)}


def keys_between(
    connection: sa.Connection, file_id: int, after: int, before: int | None, most: int
) -> list[str]:
    """Of the articles without a link that a file gave between two lines, in order."""
    query = (
        sa.select(articles.c.key)
        .join_from(paragraphs, articles)
        .where(
            paragraphs.c.file_id == file_id, paragraphs.c.line > after, paragraphs.c.position == 0, _CURRENT
        )
        .where(articles.c.url.is_(None), sa.true() if before is None else paragraphs.c.line < before)
    )
    return list(connection.scalars(query.order_by(paragraphs.c.line).limit(most)))


def marked_keys(connection: sa.Connection, marks: Sequence[str]) -> dict[str, str]:
    """By mark."""
    query = sa.select(article_marks.c.mark, articles.c.key).join_from(article_marks, articles)
    found = connection.execute(query.where(bulk.among(connection, article_marks.c.mark, marks)))
    return {row.mark: row.key for row in found}


def set_marks(connection: sa.Connection, article_ids: Mapping[str, int]) -> None:
    """A paragraph that many articles share points only to the latest."""
    upsert(connection, article_marks, [{"mark": mark, "article_id": id} for mark, id in article_ids.items()])


def load(connection: sa.Connection, keys: Iterable[str]) -> dict[str, Article]:
    wanted = bulk.among(connection, articles.c.key, list(keys))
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


def rekey(connection: sa.Connection, old: str, new: str) -> None:
    """Unless another process has stored the new version meanwhile."""
    taken = articles.alias()
    is_free = ~sa.exists().where(taken.c.key == new)
    connection.execute(articles.update().where(articles.c.key == old, is_free).values(key=new))
