"""Counts for the overview."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pcl.db.tables.models import scores
from pcl.db.tables.views import decisions, flagged_paragraphs

_flag = flagged_paragraphs.c


def flags(connection: sa.Connection) -> list[tuple[Any, ...]]:
    """Each day (in UTC, as text), source, communities and review status, with its count."""
    moment = sa.func.coalesce(_flag.published_at, _flag.ingested_at)
    if connection.dialect.name == "postgresql":
        day = sa.func.to_char(sa.func.timezone("UTC", moment), "YYYY-MM-DD")
    else:
        day = sa.func.date(moment)
    rows = sa.select(day.label("day"), *_flag["source", "communities", "review_status"]).subquery()
    return list(map(tuple, connection.execute(sa.select(rows, sa.func.count()).group_by(*rows.c))))


def backlog(connection: sa.Connection, cuts: Sequence[datetime]) -> tuple[datetime | None, list[int]]:
    """When the oldest unreviewed flag arrived, and how many there are: in all, then from before each cut."""
    older = (sa.func.count().filter(_flag.ingested_at < cut) for cut in cuts)
    query = sa.select(sa.func.min(_flag.ingested_at), sa.func.count(), *older)
    oldest, *counts = connection.execute(query.where(_flag.review_status == "unreviewed")).one()
    return oldest, counts


def verdicts_by_version(connection: sa.Connection) -> Counter[tuple[str | None, bool | None, str]]:
    """Standing verdicts, by the model version, whether it had flagged the text, and the verdict."""
    keys = decisions.c["model_version", "flagged", "verdict"]
    query = sa.select(*keys, sa.func.count()).where(decisions.c.state == "stands").group_by(*keys)
    return Counter({tuple(row[:3]): row[3] for row in connection.execute(query)})


def last_scored(connection: sa.Connection) -> datetime | None:
    moment: datetime | None = connection.scalar(sa.select(sa.func.max(scores.c.scored_at)))
    return moment
