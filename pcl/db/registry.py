"""Registered model versions. The champion is the one promoted last."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from pcl.db.tables.models import models, promotions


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


def versions(connection: sa.Connection) -> list[Registered]:
    return [Registered(*row) for row in connection.execute(models.select().order_by(models.c.created_at))]
