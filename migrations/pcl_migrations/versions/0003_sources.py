"""Add news fetched from feeds and URLs, and the marks that match edits of articles without a URL."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "addresses",
        sa.Column("file_id", ID, nullable=False),
        sa.Column("etag", sa.Text),
        sa.Column("last_modified", sa.Text),
        sa.Column("options", sa.Text),
        sa.Column("not_before", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("file_id", name="pk_addresses"),
        sa.ForeignKeyConstraint(["file_id"], ["files.id"], name="fk_addresses_file_id"),
    )
    op.create_table(
        "article_marks",
        sa.Column("mark", sa.Text, nullable=False),
        sa.Column("article_id", ID, nullable=False),
        sa.PrimaryKeyConstraint("mark", name="pk_article_marks"),
        sa.ForeignKeyConstraint(["article_id"], ["articles.id"], name="fk_article_marks_article_id"),
    )
    op.add_column("articles", sa.Column("is_summary", sa.Boolean))
    op.create_index("ix_paragraphs_file_id", "paragraphs", ["file_id", "line"])
