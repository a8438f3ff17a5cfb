"""Registered model versions. The champion is the one promoted last."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from pcl.db.engine import upsert
from pcl.db.tables.base import now
from pcl.db.tables.models import models, promotions, thresholds
from pcl.records.scores import Goal


class Registered(NamedTuple):
    version: str
    recipe: str
    created_at: datetime


def register(connection: sa.Connection, version: str, recipe: str) -> None:
    upsert(connection, models, [{"version": version, "recipe": recipe}])


def promote(connection: sa.Connection, version: str, reason: str, *, is_rollback: bool = False) -> None:
    connection.execute(promotions.insert().values(version=version, reason=reason, is_rollback=is_rollback))


def log(connection: sa.Connection) -> list[dict[str, Any]]:
    return list(map(dict, connection.execute(promotions.select().order_by(promotions.c.id)).mappings()))


def succession(connection: sa.Connection) -> list[str]:
    """The champions up to today's, without those that were rolled back or pruned."""
    line: list[str] = []
    for entry in log(connection):
        while entry["is_rollback"] and line[-1] != entry["version"]:
            line.pop()
        if entry["version"] in line:
            line.remove(entry["version"])
        line.append(entry["version"])
    gone = pruned(connection)
    return [version for version in line if version not in gone]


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


def versions(connection: sa.Connection, *, with_pruned: bool = False) -> list[Registered]:
    """Oldest first."""
    query = sa.select(*models.c[Registered._fields]).order_by(models.c.created_at)
    rows = connection.execute(query if with_pruned else query.where(models.c.pruned_at.is_(None)))
    return [Registered(*row) for row in rows]


def mark_pruned(connection: sa.Connection, names: Sequence[str]) -> None:
    connection.execute(models.update().where(models.c.version.in_(names)).values(pruned_at=now()))


def pruned(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(models.c.version).where(models.c.pruned_at.is_not(None))))
