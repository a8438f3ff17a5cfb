"""Counts for the overview."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pcl.db.tables.models import scores
from pcl.db.tables.views import decisions, flagged_paragraphs

_flag = flagged_paragraphs.c


def count_flags(connection: sa.Connection) -> list[tuple[Any, ...]]:
    """Count the flags for each combination of day (UTC, as text), source, communities and review status."""
    moment = sa.func.coalesce(_flag.published_at, _flag.ingested_at)
    if connection.dialect.name == "postgresql":
        day = sa.func.to_char(sa.func.timezone("UTC", moment), "YYYY-MM-DD")
    else:
        day = sa.func.date(moment)
    rows = sa.select(day.label("day"), *_flag["source", "communities", "review_status"]).subquery()
    return list(map(tuple, connection.execute(sa.select(rows, sa.func.count()).group_by(*rows.c))))


def measure_backlog(connection: sa.Connection, cuts: Sequence[datetime]) -> tuple[datetime | None, list[int]]:
    """Return when the oldest unreviewed flag arrived, and counts: all of them, then those before each cut."""
    older = (sa.func.count().filter(_flag.ingested_at < cut) for cut in cuts)
    query = sa.select(sa.func.min(_flag.ingested_at), sa.func.count(), *older)
    oldest, *counts = connection.execute(query.where(_flag.review_status == "unreviewed")).one()
    return oldest, counts


def count_verdicts(connection: sa.Connection) -> Counter[tuple[str | None, bool | None, str]]:
    """Count standing verdicts by model version, whether it flagged the text, and verdict."""
    keys = decisions.c["model_version", "flagged", "verdict"]
    query = sa.select(*keys, sa.func.count()).where(decisions.c.state == "stands").group_by(*keys)
    return Counter({tuple(row[:3]): row[3] for row in connection.execute(query)})


def get_last_scoring_time(connection: sa.Connection) -> datetime | None:
    moment: datetime | None = connection.scalar(sa.select(sa.func.max(scores.c.scored_at)))
    return moment
