"""The moderators' log, and the decision that stands for each text."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pcl.db.engine import stream, upsert
from pcl.db.tables.models import scores
from pcl.db.tables.news import paragraphs
from pcl.db.tables.review import review_log, reviews
from pcl.db.tables.views import decisions

COLUMNS = decisions.c.keys()

Entry = sa.Row[Any]

_undo = review_log.alias("undo")
_IN_FORCE = review_log.select().where(
    review_log.c.verdict != "undo", ~sa.exists().where(_undo.c.undoes == review_log.c.id)
)


def append(connection: sa.Connection, **values: Any) -> int:
    return int(connection.execute(review_log.insert().returning(review_log.c.id), values).scalar_one())


def in_force(connection: sa.Connection, decision_id: int) -> Entry | None:
    """None if it was withdrawn."""
    return connection.execute(_IN_FORCE.where(review_log.c.id == decision_id)).first()


def opinions(connection: sa.Connection, article_id: int, digest: str) -> list[Entry]:
    """The verdicts on a text that were not withdrawn, oldest first."""
    query = _IN_FORCE.where(_about(article_id, digest), review_log.c.verdict != "skipped")
    return list(connection.execute(query.order_by(review_log.c.id)))


def latest_by(connection: sa.Connection, moderator: str) -> Entry | None:
    """Made at the desk and not withdrawn."""
    query = _IN_FORCE.where(review_log.c.moderator == moderator, review_log.c.via != "api")
    return connection.execute(query.order_by(review_log.c.id.desc()).limit(1)).first()


def let_stand(
    connection: sa.Connection,
    article_id: int,
    digest: str,
    entry: Entry | None,
    second_until: datetime | None,
) -> None:
    """With no entry, the text is unreviewed again."""
    if entry is None:
        connection.execute(reviews.delete().filter_by(article_id=article_id, digest=digest))
    else:
        row = {"article_id": article_id, "digest": digest, "decision_id": entry.id, "status": entry.verdict}
        upsert(connection, reviews, [row | {"second_until": second_until}])
    copies = sa.select(paragraphs.c.id).filter_by(article_id=article_id, digest=digest)
    connection.execute(
        scores.update().where(scores.c.paragraph_id.in_(copies)).values(reviewed=entry is not None)
    )


def one(connection: sa.Connection, decision_id: int) -> dict[str, Any] | None:
    query = decisions.select().where(decisions.c.decision_id == decision_id)
    row = connection.execute(query).mappings().first()
    return None if row is None else dict(row)


def history(connection: sa.Connection, article_id: int, digest: str) -> list[dict[str, Any]]:
    ids = sa.select(review_log.c.id).where(_about(article_id, digest))
    query = decisions.select().where(decisions.c.decision_id.in_(ids))
    return list(stream(connection, query.order_by(decisions.c.decision_id)))


def log(connection: sa.Connection, after: int = 0, limit: int | None = None) -> Iterator[dict[str, Any]]:
    query = decisions.select().where(decisions.c.decision_id > after)
    return stream(connection, query.order_by(decisions.c.decision_id).limit(limit))


def _about(article_id: int, digest: str) -> sa.ColumnElement[bool]:
    return sa.and_(review_log.c.article_id == article_id, review_log.c.digest == digest)
