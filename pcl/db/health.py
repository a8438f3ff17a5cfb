"""Counts of recent news, for `pcl status`."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from pcl.db.tables.news import paragraphs, rejected_rows
from pcl.db.tables.views import scored_paragraphs

_view = scored_paragraphs.c


def get_oldest_pending_time(connection: sa.Connection) -> datetime | None:
    """Return when the oldest unscored paragraph was ingested."""
    query = sa.select(sa.func.min(_view.ingested_at)).where(_view.scored_at.is_(None))
    moment: datetime | None = connection.scalar(query)
    return moment


def count_ingested(connection: sa.Connection, since: datetime) -> int:
    """Count the paragraphs that came in since a time and have not been superseded."""
    recent = (paragraphs.c.ingested_at >= since, paragraphs.c.superseded_at.is_(None))
    return connection.scalar(sa.select(sa.func.count()).where(*recent)) or 0


def count_rejected(connection: sa.Connection, since: datetime) -> list[int]:
    """Count the rejected rows: all of them, the recent ones, and the recent ones that are a whole input."""
    recent = rejected_rows.c.rejected_at >= since
    kinds = (sa.true(), recent, sa.and_(recent, rejected_rows.c.line.is_(None)))
    query = sa.select(*(sa.func.count().filter(kind) for kind in kinds)).select_from(rejected_rows)
    return list(connection.execute(query).one())


def count_score_distribution(
    connection: sa.Connection, version: str, start: datetime, end: datetime, edges: Sequence[float]
) -> list[int]:
    """Count a version's scores for news ingested in a period: the flags, then those at or above each edge."""
    kinds = (_view.flagged, *(_view.probability >= edge for edge in edges))
    query = sa.select(*(sa.func.count().filter(kind) for kind in kinds)).select_from(scored_paragraphs)
    period = (_view.model_version == version, _view.ingested_at >= start, _view.ingested_at < end)
    return list(connection.execute(query.where(*period)).one())
