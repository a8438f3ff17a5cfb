"""Queries for `pcl learn`: the decisions that it learns from, and the news that it is tried on."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pcl.db.tables.labels import article_sides
from pcl.db.tables.models import scores
from pcl.db.tables.news import paragraphs
from pcl.db.tables.review import review_log, reviews

_DECIDED = (
    sa.select()
    .join_from(reviews, review_log, reviews.c.decision_id == review_log.c.id)
    .where(reviews.c.status.in_(["confirmed", "dismissed"]), review_log.c.probability.is_not(None))
)


def count_decisions(connection: sa.Connection, after: datetime | None = None) -> int:
    """Count the scored paragraphs that are confirmed or dismissed: all, or those decided after a time."""
    query = _DECIDED.add_columns(sa.func.count())
    return connection.scalar(query.where(review_log.c.decided_at > after) if after else query) or 0


def list_decisions(connection: sa.Connection, size: int) -> list[sa.Row[Any]]:
    """Return the latest of those decisions, newest first, each with the score at the time."""
    query = (
        _DECIDED.add_columns(*review_log.c["text", "fingerprint", "via"], reviews.c.status)
        .add_columns(*review_log.c["model_version", "probability", "flagged"])
        .add_columns(*article_sides.c["article", "split"])
        .join(article_sides, article_sides.c.article_id == reviews.c.article_id)
    )
    return list(connection.execute(query.order_by(reviews.c.decision_id.desc()).limit(size)))


def list_latest_scores(connection: sa.Connection, size: int) -> list[sa.Row[Any]]:
    """Return the text and score of the newest paragraphs that have a probability."""
    query = (
        sa.select(paragraphs.c.text, *scores.c["model_version", "probability"])
        .join_from(scores, paragraphs)
        .where(scores.c.probability.is_not(None), paragraphs.c.superseded_at.is_(None))
    )
    return list(connection.execute(query.order_by(scores.c.paragraph_id.desc()).limit(size)))
