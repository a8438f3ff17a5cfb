"""Fill in the threshold of scores stored under schema 0001, which did not record it.

It is the threshold in the model's manifest. Where the model's folder is gone or damaged, it stays null.
"""

import json

import sqlalchemy as sa
from alembic import context, op

revision = "0006"
down_revision = "0005"

scores = sa.table("scores", sa.column("model_version"), sa.column("threshold"))


def upgrade() -> None:
    models_folder = context.config.attributes["models_folder"]
    is_missing = scores.c.threshold.is_(None)
    versions = sa.select(scores.c.model_version).where(is_missing).distinct()
    for version in op.get_bind().scalars(versions).all():
        try:
            threshold = json.loads((models_folder / version / "manifest.json").read_bytes())["threshold"]
        except (OSError, ValueError, KeyError, TypeError):
            continue
        of_version = scores.c.model_version == version
        op.execute(scores.update().where(is_missing, of_version).values(threshold=threshold))
