"""The append-only log of moderators' decisions, and the one that stands (is in effect) for each text."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pcl.db.deletion import ids
from pcl.db.engine import stream_rows, upsert
from pcl.db.search import ITS_REVIEW, build_origin_conditions
from pcl.db.tables.models import scores
from pcl.db.tables.news import paragraphs
from pcl.db.tables.review import audit_draws, review_log, reviews
from pcl.db.tables.views import decisions
from pcl.records.filters import Filters

COLUMNS = decisions.c.keys()

_DRAWS = (
    sa.select(audit_draws.c.id.label("draw_id"), *audit_draws.c["drawn_at", "paragraph_id"])
    .add_columns(
        *paragraphs.c["article_id", "text"], *audit_draws.c["model_version", "probability", "flagged"]
    )
    .add_columns(*audit_draws.c["stratum", "sampling_probability"])
    .add_columns(sa.type_coerce(1.0 / audit_draws.c.sampling_probability, sa.Double).label("weight"))
    .add_columns(sa.func.coalesce(reviews.c.status, "unreviewed").label("review_status"), review_log.c.via)
    .join_from(audit_draws, paragraphs)
    .outerjoin(reviews, ITS_REVIEW)
    .outerjoin(review_log, review_log.c.id == reviews.c.decision_id)
)
DRAW_COLUMNS = _DRAWS.selected_columns.keys()

Entry = sa.Row[Any]

_undo = review_log.alias("undo")
_NOT_WITHDRAWN = review_log.select().where(
    review_log.c.verdict != "undo", ~sa.exists().where(_undo.c.undoes == review_log.c.id)
)


def append_entry(connection: sa.Connection, **values: Any) -> int:
    values["id"] = ids.take_id(connection, review_log)
    return int(connection.execute(review_log.insert().returning(review_log.c.id), values).scalar_one())


def list_active_entries(connection: sa.Connection, article_id: int, digest: str) -> list[Entry]:
    """Return the verdicts and skips on a text that were not withdrawn, oldest first."""
    query = _NOT_WITHDRAWN.where(_match_text(article_id, digest))
    return list(connection.execute(query.order_by(review_log.c.id)))


def get_latest_entry(connection: sa.Connection, moderator: str) -> Entry | None:
    """Return a moderator's latest decision that was not withdrawn, ignoring those sent through the API."""
    query = _NOT_WITHDRAWN.where(review_log.c.moderator == moderator, review_log.c.via != "api")
    return connection.execute(query.order_by(review_log.c.id.desc()).limit(1)).first()


def set_standing(
    connection: sa.Connection,
    article_id: int,
    digest: str,
    entry: Entry | None,
    second_until: datetime | None,
) -> None:
    """Make an entry the standing decision for a text. With None, mark the text as unreviewed."""
    if entry is None:
        connection.execute(reviews.delete().filter_by(article_id=article_id, digest=digest))
    else:
        row = {"article_id": article_id, "digest": digest, "decision_id": entry.id, "status": entry.verdict}
        upsert(connection, reviews, [row | {"second_until": second_until}])
    copies = sa.select(paragraphs.c.id).filter_by(article_id=article_id, digest=digest)
    connection.execute(
        scores.update().where(scores.c.paragraph_id.in_(copies)).values(reviewed=entry is not None)
    )


def get_decision(connection: sa.Connection, decision_id: int) -> dict[str, Any] | None:
    """Return a moderator's entry in the log. An entry about an erasure is not one."""
    query = decisions.select().where(decisions.c.decision_id == decision_id, decisions.c.via != "erase")
    row = connection.execute(query).mappings().first()
    return None if row is None else dict(row)


def list_history(connection: sa.Connection, article_id: int, digest: str) -> list[dict[str, Any]]:
    """Return all log entries about a text, oldest first."""
    entry_ids = sa.select(review_log.c.id).where(_match_text(article_id, digest))
    query = decisions.select().where(decisions.c.decision_id.in_(entry_ids))
    return list(stream_rows(connection, query.order_by(decisions.c.decision_id)))


def list_decisions(
    connection: sa.Connection, filters: Filters, after: int, limit: int | None
) -> Iterator[dict[str, Any]]:
    conditions = build_origin_conditions(decisions.c, filters)
    query = decisions.select().where(decisions.c.decision_id > after, *conditions)
    return stream_rows(connection, query.order_by(decisions.c.decision_id).limit(limit))


def list_draws(connection: sa.Connection) -> Iterator[dict[str, Any]]:
    """Yield the audit's draws, oldest first, each with its weight and the decision that answers it."""
    return stream_rows(connection, _DRAWS.order_by(audit_draws.c.id))


def _match_text(article_id: int, digest: str) -> sa.ColumnElement[bool]:
    return sa.and_(review_log.c.article_id == article_id, review_log.c.digest == digest)
