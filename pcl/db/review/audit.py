"""The audit's draws, their answers, and second reviews."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from pcl.db.search import ITS_REVIEW
from pcl.db.tables.models import scores
from pcl.db.tables.news import paragraphs
from pcl.db.tables.review import audit_draws, reviews
from pcl.db.tables.views import decisions

_DEFINITE = ("confirmed", "dismissed")


def highest_id(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(scores.c.paragraph_id))) or 0


def scored(connection: sa.Connection, ids: Iterable[int]) -> dict[int, sa.Row[Any]]:
    """Those of these paragraphs that are current and have a probability."""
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


def answered(connection: sa.Connection) -> list[sa.Row[Any]]:
    """Each draw counts for the version that had scored it: a later one may have trained on the answer."""
    same_version = scores.c.model_version == audit_draws.c.model_version
    # So that a moved threshold shows at once.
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


def second_reviews(connection: sa.Connection) -> list[sa.Row[Any]]:
    """Pairs of verdicts on one text, the latest first."""
    first, second = decisions.alias("earlier"), decisions.alias("later")
    query = (
        sa.select(*second.c["paragraph_id", "text"], first.c.verdict.label("first"))
        .add_columns(second.c.verdict.label("second"))
        .join_from(second, first, first.c.decision_id == second.c.follows)
        .where(second.c.via == "second")
    )
    for each in (first, second):
        query = query.where(each.c.verdict.in_(_DEFINITE), each.c.state != "withdrawn")
    return list(connection.execute(query.order_by(second.c.decision_id.desc())))
