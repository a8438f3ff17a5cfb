"""Queries for the decisions that estimates rest on, each with the scores that its text has had."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pcl.db.counts.volume import Recent
from pcl.db.tables.labels import labels
from pcl.db.tables.models import scores
from pcl.db.tables.review import review_log, reviews

DEFINITE = ("confirmed", "dismissed")

# The columns that describe a decided text, apart from its score at the time.
DECIDED_TEXT = (
    *review_log.c["fingerprint", "text"],
    reviews.c.status,
    scores.c.model_version.label("current_version"),
    scores.c.probability.label("current_probability"),
)

_STANDING = (
    sa.select(*DECIDED_TEXT, *review_log.c["model_version", "probability"])
    .join_from(reviews, review_log, reviews.c.decision_id == review_log.c.id)
    .outerjoin(scores, scores.c.paragraph_id == review_log.c.paragraph_id)
    .where(reviews.c.status.in_(DEFINITE))
)


def list_unbiased_decisions(connection: sa.Connection, size: int) -> list[sa.Row[Any]]:
    """Return the latest standing decisions on flags and on audit draws, newest first.

    Other paragraphs were found by searching, most of them because they are patronizing.
    """
    query = _STANDING.where(sa.or_(review_log.c.flagged, review_log.c.via == "audit"))
    return list(connection.execute(query.order_by(reviews.c.decision_id.desc()).limit(size)))


def list_decisions_on(connection: sa.Connection, news: Recent) -> list[sa.Row[Any]]:
    return list(connection.execute(_STANDING.where(review_log.c.paragraph_id.in_(news.select_ids()))))


def load_texts_decided_before(connection: sa.Connection, moment: datetime) -> dict[str, str]:
    """Return the texts that had been confirmed or dismissed by then, by fingerprint."""
    query = sa.select(review_log.c.fingerprint, review_log.c.text)
    query = query.where(review_log.c.verdict.in_(DEFINITE), review_log.c.decided_at <= moment)
    return dict(connection.execute(query).all())


def load_imported_texts(connection: sa.Connection) -> dict[str, str]:
    """Return the texts of the imported training labels, by key."""
    query = sa.select(labels.c.key, labels.c.text).where(labels.c.split == "train")
    return dict(connection.execute(query).all())


def get_last_threshold(connection: sa.Connection, version: str) -> float | None:
    """Return the threshold that a version had at the latest decision on one of its scores."""
    query = sa.select(review_log.c.threshold).where(review_log.c.model_version == version)
    threshold: float | None = connection.scalar(query.order_by(review_log.c.id.desc()).limit(1))
    return threshold


def get_last_entry_id(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(review_log.c.id))) or 0
