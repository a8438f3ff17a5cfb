"""Count how many flags a threshold would have given on recent news."""

from typing import NamedTuple

import sqlalchemy as sa

from pcl.db.tables.base import now
from pcl.db.tables.views import scored_paragraphs

DAYS = 30

_view = scored_paragraphs.c
_date = sa.func.coalesce(_view.published_at, _view.ingested_at)


class Recent(NamedTuple):
    """The news of the latest days, up to DAYS of them, on which a version scored anything."""

    days: int
    paragraphs: int
    condition: sa.ColumnElement[bool]


def find_recent_news(connection: sa.Connection, version: str) -> Recent | None:
    scored = sa.and_(_view.model_version == version, _view.probability.is_not(None), _date <= now())
    in_utc = sa.func.timezone("UTC", _date) if connection.dialect.name == "postgresql" else _date
    query = sa.select(sa.func.date(in_utc).label("day"), sa.func.min(_date), sa.func.count()).where(scored)
    days = connection.execute(query.group_by("day").order_by(sa.desc("day")).limit(DAYS)).all()
    if not days:
        return None
    return Recent(len(days), sum(count for *_, count in days), sa.and_(scored, _date >= days[-1][1]))


def count_flags(connection: sa.Connection, news: Recent, threshold: float) -> int:
    """Count the recent paragraphs whose probability is at or above a threshold."""
    query = sa.select(sa.func.count()).where(news.condition, _view.probability >= threshold)
    return connection.scalar(query) or 0


def find_threshold(connection: sa.Connection, news: Recent, count: int) -> float | None:
    """Return the threshold that flags `count` recent paragraphs, or None if there are no more than that.

    It lies midway between the probabilities of the last flagged paragraph and the next one.
    """
    query = sa.select(_view.probability).where(news.condition).order_by(_view.probability.desc())
    pair = connection.scalars(query.offset(count - 1).limit(2)).all()
    return sum(pair) / 2 if len(pair) == 2 else None
