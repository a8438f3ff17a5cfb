"""Queries on the scores of recent news, from which the number of flags is estimated."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from pcl.db.deletion.retention import get_last_expired_paragraph_id
from pcl.db.tables.base import now
from pcl.db.tables.views import scored_paragraphs

DAYS = 30

_BINS = 10**6
_view = scored_paragraphs.c
_date = sa.func.coalesce(_view.published_at, _view.ingested_at)
_UNDECIDED = sa.func.coalesce(_view.review_status, "").not_in(["confirmed", "dismissed"])


class Recent(NamedTuple):
    """The scored news of the latest days that have any, up to DAYS of them."""

    days: float  # a day of which only some paragraphs are included counts as that fraction
    paragraphs: int
    condition: sa.ColumnElement[bool]

    def select_ids(self) -> sa.Select[int]:
        return sa.select(_view.paragraph_id).where(self.condition)


def find_last_of_other_versions(connection: sa.Connection, version: str) -> int:
    """Return the highest id of a paragraph that has another version's score, or 0 if there is none.

    Only the news after it is a fair sample of the version's scores. Before it, the version may have rescored
    just the flags.
    """
    query = sa.select(sa.func.max(_view.paragraph_id)).where(_view.model_version != version)
    return connection.scalar(query) or 0


def find_recent_news(connection: sa.Connection, after: int = 0) -> Recent | None:
    """Return the recent news among the paragraphs whose id is above `after`, or None if there is none.

    News that retention has thinned is left out, because only its decided articles remain.
    """
    after = max(after, get_last_expired_paragraph_id(connection))
    scored, included = sa.and_(_view.probability.is_not(None), _date <= now()), _view.paragraph_id > after
    in_utc = sa.func.timezone("UTC", _date) if connection.dialect.name == "postgresql" else _date
    size = sa.func.count().filter(included)
    query = (
        sa.select(sa.func.date(in_utc).label("day"), sa.func.min(_date).label("start"))
        .add_columns(size.label("size"), sa.func.count().label("whole"))
        .where(scored)
        .group_by("day")
        .having(size > 0)
    )
    days = connection.execute(query.order_by(sa.desc("day")).limit(DAYS)).all()
    if not days:
        return None
    condition = sa.and_(scored, included, _date >= days[-1].start)
    return Recent(sum(day.size / day.whole for day in days), sum(day.size for day in days), condition)


def count_undecided(connection: sa.Connection, news: Recent, version: str) -> list[tuple[float, int]]:
    """Return a histogram of a version's scores for undecided paragraphs: (probability, count) pairs."""
    query = (
        sa.select(sa.func.avg(_view.probability), sa.func.count())
        .where(news.condition, _view.model_version == version, _UNDECIDED)
        .group_by(sa.cast(_view.probability * sa.literal_column(str(_BINS)), sa.Integer))
    )
    return [(probability, count) for probability, count in connection.execute(query)]


def list_scores(connection: sa.Connection, news: Recent, size: int) -> list[sa.Row[Any]]:
    """Return the latest `size` paragraphs of the news, each with its score and whether it is undecided."""
    query = sa.select(*_view["paragraph_id", "text", "model_version", "probability", "flagged"])
    query = query.add_columns(_UNDECIDED.label("undecided")).where(news.condition)
    return list(connection.execute(query.order_by(_view.paragraph_id.desc()).limit(size)))
