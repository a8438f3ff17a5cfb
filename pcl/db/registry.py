"""Registered model versions. The champion is the one promoted last."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from pcl.db.tables.models import models, promotions, thresholds
from pcl.records import Goal


class Registered(NamedTuple):
    version: str
    recipe: str
    created_at: datetime


def register(connection: sa.Connection, version: str, recipe: str) -> None:
    connection.execute(models.insert().values(version=version, recipe=recipe))


def promote(connection: sa.Connection, version: str, reason: str) -> None:
    connection.execute(promotions.insert().values(version=version, reason=reason))


def champion(connection: sa.Connection) -> str | None:
    version: str | None = connection.scalar(
        sa.select(promotions.c.version).order_by(promotions.c.id.desc()).limit(1)
    )
    return version


def set_threshold(connection: sa.Connection, version: str, goal: Goal, threshold: float) -> None:
    values = {"version": version, "goal": goal.kind, "goal_value": goal.value, "threshold": threshold}
    connection.execute(thresholds.insert().values(values))


def threshold(connection: sa.Connection, version: str) -> tuple[Goal, float] | None:
    """The one set last, if any was."""
    query = thresholds.select().where(thresholds.c.version == version).order_by(thresholds.c.id.desc())
    row = connection.execute(query.limit(1)).first()
    return None if row is None else (Goal(row.goal, row.goal_value), row.threshold)


def versions(connection: sa.Connection) -> list[Registered]:
    return [Registered(*row) for row in connection.execute(models.select().order_by(models.c.created_at))]
