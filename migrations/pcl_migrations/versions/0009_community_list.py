"""Add the list of communities in use. It starts empty, so stored paragraphs are searched again once."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "community_list",
        sa.Column("id", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("communities", sa.Text, nullable=False),
        sa.Column("style_file", sa.Text),
        sa.Column("stale_up_to", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_community_list"),
    )
