"""Add the log of runs, and columns that mark rollbacks and pruned versions."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("id", ID, nullable=False),
        sa.Column("step", sa.Text, nullable=False),
        sa.Column("lock", sa.Text, nullable=False),
        sa.Column("started_at", MOMENT, nullable=False),
        sa.Column("finished_at", MOMENT),
        sa.Column("outcome", sa.Text),
        sa.Column("summary", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_runs"),
    )
    op.create_index("ix_runs_step", "runs", ["step", "id"])
    op.add_column("models", sa.Column("pruned_at", MOMENT))
    op.add_column(
        "promotions", sa.Column("is_rollback", sa.Boolean, nullable=False, server_default=sa.false())
    )
