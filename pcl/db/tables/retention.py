"""What remains of articles that retention has deleted: no text, but enough to count and recognise them."""

import sqlalchemy as sa

from pcl.db.tables.base import Id, Moment, metadata, now, required

expired_articles = sa.Table(
    "expired_articles",
    metadata,
    sa.Column("id", Id, primary_key=True, autoincrement=False),  # the id that the article had
    required("key", sa.Text, index=True),
    sa.Column("guid_key", sa.Text, index=True),
    sa.Column("is_summary", sa.Boolean),
    required("text_hashes", sa.Text),  # the start of each paragraph's digest, separated by spaces
    sa.Column("source", sa.Text),
    sa.Column("section", sa.Text),
    sa.Column("author", sa.Text),
    sa.Column("published_at", Moment),
    required("last_paragraph_id", sa.BigInteger, index=True),
    required("expired_at", Moment, default=now),
)

# An article's current paragraphs at its deletion, grouped by all that the overview's filters can tell apart.
expired_counts = sa.Table(
    "expired_counts",
    metadata,
    required("article_id", Id, sa.ForeignKey("expired_articles.id", ondelete="CASCADE"), index=True),
    required("kind", sa.Text),
    required("communities", sa.Text),
    required("ingested_at", Moment),
    required("scored", sa.Integer),
    required("not_scored", sa.Integer),
    required("flags", sa.Integer),
)
