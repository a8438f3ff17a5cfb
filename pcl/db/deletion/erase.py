"""Delete articles, with every row that belongs to them."""

from collections.abc import Collection

import sqlalchemy as sa

from pcl.db.counts import totals
from pcl.db.deletion import ids
from pcl.db.tables.labels import article_sides, tags
from pcl.db.tables.models import scores
from pcl.db.tables.news import articles, paragraphs
from pcl.db.tables.review import audit_draws, claims, review_log, reviews, skips


def count_rows(connection: sa.Connection, article_ids: Collection[int]) -> dict[str, int]:
    """Return the number of rows that `delete_articles` would delete, by table name."""
    return {
        table.name: connection.scalar(sa.select(sa.func.count()).select_from(table).where(condition)) or 0
        for table, condition in match_rows(article_ids).items()
    }


def delete_articles(connection: sa.Connection, article_ids: Collection[int]) -> None:
    """Delete articles with all their versions, scores, tags and decisions. Their ids are never used again.

    The database refuses to delete an article's decisions unless its erasure is logged. Tags are shared by all
    copies of a text, so a remaining copy is tagged again when it is next needed.
    """
    for table in (articles, paragraphs, review_log):
        ids.remember_highest(connection, table)
    conditions = match_rows(article_ids)
    paragraph_ids = connection.scalars(sa.select(paragraphs.c.id).where(conditions[paragraphs])).all()
    with totals.track_changes(connection, paragraph_ids):
        for table, condition in conditions.items():
            connection.execute(table.delete().where(condition))


def match_rows(article_ids: Collection[int]) -> dict[sa.Table, sa.ColumnElement[bool]]:
    """Return the condition for the articles' rows in each table, in an order in which they can be deleted."""
    own = paragraphs.c.article_id.in_(article_ids)
    paragraph_ids = sa.select(paragraphs.c.id).where(own)
    return {
        **{table: table.c.paragraph_id.in_(paragraph_ids) for table in (scores, claims, skips, audit_draws)},
        **{table: table.c.article_id.in_(article_ids) for table in (reviews, review_log, article_sides)},
        tags: tags.c.digest.in_(sa.select(paragraphs.c.digest).where(own)),
        paragraphs: own,
        articles: articles.c.id.in_(article_ids),
    }
