"""Add the tables that keep the counts and hashes of the articles that retention deletes."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Moment = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "expired_articles",
        sa.Column("id", Id, nullable=False, autoincrement=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("guid_key", sa.Text),
        sa.Column("is_summary", sa.Boolean),
        sa.Column("text_hashes", sa.Text, nullable=False),
        sa.Column("source", sa.Text),
        sa.Column("section", sa.Text),
        sa.Column("author", sa.Text),
        sa.Column("published_at", Moment),
        sa.Column("last_paragraph_id", sa.BigInteger, nullable=False),
        sa.Column("expired_at", Moment, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_expired_articles"),
    )
    for column in ("key", "guid_key", "last_paragraph_id"):
        op.create_index(f"ix_expired_articles_{column}", "expired_articles", [column])
    op.create_table(
        "expired_counts",
        sa.Column("article_id", Id, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("communities", sa.Text, nullable=False),
        sa.Column("ingested_at", Moment, nullable=False),
        sa.Column("scored", sa.Integer, nullable=False),
        sa.Column("not_scored", sa.Integer, nullable=False),
        sa.Column("flags", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(
            ["article_id"], ["expired_articles.id"], name="fk_expired_counts_article_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_expired_counts_article_id", "expired_counts", ["article_id"])
