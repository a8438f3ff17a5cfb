"""Queries for the review queue.

A claim reserves a paragraph for one moderator for a while. A moderator can have several, one for each open
page. A lane is the way in which a paragraph is offered: as a flag, as an audit draw, or for a second review.
"""

from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from pcl.db import search
from pcl.db.engine import upsert
from pcl.db.tables.base import now
from pcl.db.tables.models import scores
from pcl.db.tables.news import articles, paragraphs
from pcl.db.tables.review import audit_draws, claims, review_log, reviews, skips
from pcl.records.filters import Filters

Order = Literal["likelihood", "uncertainty", "oldest", "newest"]
Lane = Literal["queue", "audit", "second"]

_OPEN_DRAWS = 200  # how far back to look for a draw that nobody has answered

# Each order matches one of the queue's indexes, which sort by `reviewed` first. It is tested with `<`,
# because with `=` PostgreSQL may choose another index and scan every decided or unflagged paragraph.
_WAITING = scores.c.reviewed < sa.literal_column("TRUE")
_ORDERS: dict[Order, list[Any]] = {
    "likelihood": [column.desc() for column in scores.c["reviewed", "probability", "paragraph_id"]],
    "uncertainty": [
        scores.c.reviewed.desc(),
        scores.c.uncertainty.desc().nulls_last(),
        scores.c.probability.desc(),
        scores.c.paragraph_id.desc(),
    ],
    "oldest": list(scores.c["reviewed", "arrived_at", "paragraph_id"]),
    "newest": [column.desc() for column in scores.c["reviewed", "arrived_at", "paragraph_id"]],
}
_CURRENT = sa.select(paragraphs.c.id).where(paragraphs.c.superseded_at.is_(None))
_UNDECIDED = _CURRENT.where(~sa.exists().where(search.ITS_REVIEW))
_FLAGS = (
    _UNDECIDED.join_from(scores, paragraphs).join(articles).where(scores.c.flagged == sa.true(), _WAITING)
)


def find_next_flag(connection: sa.Connection, moderator: str, order: Order, filters: Filters) -> int | None:
    return _find_first_free(connection, moderator, _select_flags(filters).order_by(*_ORDERS[order]))


def find_next_draw(connection: sa.Connection, moderator: str) -> int | None:
    latest = sa.select(audit_draws.c.paragraph_id).order_by(audit_draws.c.id.desc()).limit(_OPEN_DRAWS)
    return _find_first_free(connection, moderator, _UNDECIDED.where(paragraphs.c.id.in_(latest)))


def find_next_second_review(connection: sa.Connection, moderator: str) -> int | None:
    query = _select_second_reviews(moderator).order_by(reviews.c.second_until)
    return _find_first_free(connection, moderator, query)


def is_open(connection: sa.Connection, moderator: str, paragraph_id: int, lane: Lane) -> bool:
    """Return whether the paragraph could be given to this moderator in this lane now."""
    query = {"queue": _FLAGS, "audit": _UNDECIDED, "second": _select_second_reviews(moderator)}[lane]
    return _find_first_free(connection, moderator, query.where(paragraphs.c.id == paragraph_id)) is not None


def count_waiting(connection: sa.Connection, filters: Filters, at_most: int) -> int:
    return search.count_rows(connection, _select_flags(filters).order_by(*_ORDERS["oldest"]), at_most)


def count_held(connection: sa.Connection, moderator: str, filters: Filters) -> int:
    return search.count_rows(connection, _select_flags(filters).where(_held_by_another(moderator)))


def count_skipped(connection: sa.Connection, moderator: str, filters: Filters) -> int:
    query = _select_flags(filters).where(_skipped_by(moderator), ~_held_by_another(moderator))
    return search.count_rows(connection, query)


def get_claim(connection: sa.Connection, moderator: str, paragraph_id: int) -> sa.Row[Any] | None:
    """Return a moderator's claim, even if it has expired: a late decision needs its lane and score."""
    query = claims.select().filter_by(moderator=moderator, paragraph_id=paragraph_id)
    return connection.execute(query).first()


def list_claims(connection: sa.Connection, moderator: str, asked: str) -> list[sa.Row[Any]]:
    """Return a moderator's claims from one queue and from undoing, the most recently renewed first."""
    query = claims.select().filter_by(moderator=moderator).order_by(claims.c.expires_at.desc())
    return list(connection.execute(query.where(sa.or_(claims.c.asked.is_(None), claims.c.asked == asked))))


def list_held_blind(connection: sa.Connection, moderator: str) -> frozenset[int]:
    """Return the ids of the paragraphs whose score and decisions this moderator must not see yet.

    These were given to them to judge blind, or have the same text in the same article. An expired claim
    counts while an answer is still wanted, because its page may still be open.
    """
    is_wanted = sa.or_(
        claims.c.expires_at > now(),
        sa.and_(claims.c.via == "audit", reviews.c.status.is_(None)),
        sa.and_(claims.c.via == "second", reviews.c.second_until > now()),
    )
    copies = paragraphs.alias()
    is_copy = sa.and_(copies.c.article_id == paragraphs.c.article_id, copies.c.digest == paragraphs.c.digest)
    query = (
        sa.select(copies.c.id)
        .join_from(claims, paragraphs)
        .join(copies, is_copy)
        .outerjoin(reviews, search.ITS_REVIEW)
        .where(claims.c.moderator == moderator, claims.c.via != "queue", is_wanted)
        .where(paragraphs.c.superseded_at.is_(None))
    )
    return frozenset(connection.scalars(query))


def store_claim(
    connection: sa.Connection,
    moderator: str,
    paragraph_id: int,
    lane: Lane,
    asked: str | None,
    score: dict[str, Any],
    until: datetime,
) -> None:
    row = {"moderator": moderator, "paragraph_id": paragraph_id, "via": lane, "asked": asked}
    upsert(connection, claims, [row | {"score": score, "expires_at": until}])


def remove_claim(connection: sa.Connection, moderator: str, paragraph_id: int) -> None:
    connection.execute(claims.delete().filter_by(moderator=moderator, paragraph_id=paragraph_id))


def remove_old_claims(connection: sa.Connection, expired_before: datetime) -> None:
    connection.execute(claims.delete().where(claims.c.expires_at < expired_before))


def expire_claims(connection: sa.Connection, moderator: str) -> None:
    running = claims.update().filter_by(moderator=moderator).where(claims.c.expires_at > now())
    connection.execute(running.values(expires_at=now()))


def is_skipped(connection: sa.Connection, moderator: str, paragraph_id: int) -> bool:
    query = skips.select().filter_by(moderator=moderator, paragraph_id=paragraph_id)
    return connection.execute(query).first() is not None


def add_skip(connection: sa.Connection, moderator: str, paragraph_id: int) -> None:
    upsert(connection, skips, [{"moderator": moderator, "paragraph_id": paragraph_id}])


def remove_skips(connection: sa.Connection, moderator: str, paragraph_id: int | None = None) -> None:
    """Return one skipped paragraph to a moderator's queue, or all of them if none is given."""
    query = skips.delete().where(skips.c.moderator == moderator)
    connection.execute(query if paragraph_id is None else query.where(skips.c.paragraph_id == paragraph_id))


def _select_flags(filters: Filters) -> sa.Select[Any]:
    return _FLAGS.where(*search.build_conditions(search.COLUMNS, filters))


def _select_second_reviews(moderator: str) -> sa.Select[Any]:
    seen = sa.exists().where(
        review_log.c.article_id == reviews.c.article_id,
        review_log.c.digest == reviews.c.digest,
        review_log.c.moderator == moderator,
        review_log.c.via != "second",
    )
    return _CURRENT.join(reviews, search.ITS_REVIEW).where(reviews.c.second_until > now(), ~seen)


def _find_first_free(connection: sa.Connection, moderator: str, query: sa.Select[Any]) -> int | None:
    query = query.where(~_held_by_another(moderator), ~_skipped_by(moderator)).limit(1)
    paragraph_id: int | None = connection.scalar(query)
    return paragraph_id


def _held_by_another(moderator: str) -> sa.ColumnElement[bool]:
    held = sa.select(claims.c.paragraph_id).where(
        claims.c.moderator != moderator, claims.c.expires_at > now()
    )
    return paragraphs.c.id.in_(held)


def _skipped_by(moderator: str) -> sa.Exists:
    return sa.exists().where(skips.c.moderator == moderator, skips.c.paragraph_id == paragraphs.c.id)
