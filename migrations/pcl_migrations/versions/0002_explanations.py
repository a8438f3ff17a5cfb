"""Add the reasons for flags, thresholds set by editors, and spot checks of the screen."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("scores", sa.Column("threshold", sa.Double))
    op.add_column("scores", sa.Column("categories", sa.Text))
    op.add_column("scores", sa.Column("highlights", sa.Text))
    op.add_column("scores", sa.Column("quoted", sa.Boolean))
    op.add_column("scores", sa.Column("spot_check", sa.Boolean))
    op.create_table(
        "thresholds",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("goal", sa.Text, nullable=False),
        sa.Column("goal_value", sa.Double, nullable=False),
        sa.Column("threshold", sa.Double, nullable=False),
        sa.Column("set_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_thresholds"),
        sa.ForeignKeyConstraint(["version"], ["models.version"], name="fk_thresholds_version"),
    )
