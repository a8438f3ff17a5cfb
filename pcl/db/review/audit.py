"""Queries for the blind audit (a random sample that moderators judge without scores) and second reviews."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from pcl.db.search import ITS_REVIEW
from pcl.db.tables.models import scores
from pcl.db.tables.news import paragraphs
from pcl.db.tables.review import audit_draws, reviews
from pcl.db.tables.views import decisions

_DEFINITE = ("confirmed", "dismissed")


def get_highest_id(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(scores.c.paragraph_id))) or 0


def get_scores(connection: sa.Connection, ids: Iterable[int]) -> dict[int, sa.Row[Any]]:
    """Return the scores of the given paragraphs, skipping those that are replaced or have no probability."""
    query = (
        sa.select(*scores.c["paragraph_id", "model_version", "probability", "flagged"], reviews.c.status)
        .join_from(scores, paragraphs)
        .outerjoin(reviews, ITS_REVIEW)
        .where(scores.c.paragraph_id.in_(ids), paragraphs.c.superseded_at.is_(None))
    )
    return {row.paragraph_id: row for row in connection.execute(query) if row.probability is not None}


def add_draw(connection: sa.Connection, score: sa.Row[Any], stratum: str, chance: float) -> None:
    row = {name: getattr(score, name) for name in ("paragraph_id", "model_version", "probability", "flagged")}
    connection.execute(audit_draws.insert(), row | {"stratum": stratum, "sampling_probability": chance})


def list_answered(connection: sa.Connection) -> list[sa.Row[Any]]:
    """Return the draws that were confirmed or dismissed.

    Each counts for the version that had scored it when it was drawn, because a later version may have been
    trained on the answer.
    """
    same_version = scores.c.model_version == audit_draws.c.model_version
    # Prefer the version's current flag to the one stored at the draw, so that a new threshold shows at once.
    flagged = sa.func.coalesce(sa.case((same_version, scores.c.flagged)), audit_draws.c.flagged)
    query = (
        sa.select(*audit_draws.c["paragraph_id", "model_version", "sampling_probability"], reviews.c.status)
        .add_columns(flagged.label("flagged"))
        .join_from(audit_draws, paragraphs)
        .join(reviews, ITS_REVIEW)
        .outerjoin(scores, scores.c.paragraph_id == paragraphs.c.id)
        .where(reviews.c.status.in_(_DEFINITE))
    )
    return list(connection.execute(query.order_by(audit_draws.c.id)))


def list_second_reviews(connection: sa.Connection) -> list[sa.Row[Any]]:
    """Return the first and second verdict on each text that was reviewed twice, latest first."""
    first, second = decisions.alias("earlier"), decisions.alias("later")
    query = (
        sa.select(*second.c["paragraph_id", "text"], first.c.verdict.label("first"))
        .add_columns(second.c.verdict.label("second"))
        .join_from(second, first, first.c.decision_id == second.c.follows)
        .where(second.c.via == "second")
    )
    for review in (first, second):
        query = query.where(review.c.verdict.in_(_DEFINITE), review.c.state != "withdrawn")
    return list(connection.execute(query.order_by(second.c.decision_id.desc())))
