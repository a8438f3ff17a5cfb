"""Files, and the articles and paragraphs read from them."""

import sqlalchemy as sa

from pcl.db.tables.base import Id, Moment, metadata, now, required

files = sa.Table(
    "files",
    metadata,
    sa.Column("id", Id, primary_key=True),
    required("path", sa.Text, unique=True),
    # Of the content that was last read to its end, with what that gave.
    sa.Column("digest", sa.Text, index=True),
    sa.Column("paragraphs", sa.Integer),
)

rejected_rows = sa.Table(
    "rejected_rows",
    metadata,
    sa.Column("id", Id, primary_key=True),
    required("file_id", Id, sa.ForeignKey("files.id"), index=True),
    sa.Column("line", sa.Integer),
    required("reason", sa.Text),
    required("content", sa.Text),
    required("rejected_at", Moment, default=now),
)

articles = sa.Table(
    "articles",
    metadata,
    sa.Column("id", Id, primary_key=True),
    required("key", sa.Text, unique=True),
    sa.Column("source", sa.Text),
    sa.Column("url", sa.Text),
    sa.Column("title", sa.Text),
    sa.Column("published_at", Moment, index=True),
    sa.Column("country", sa.Text),
)

paragraphs = sa.Table(
    "paragraphs",
    metadata,
    sa.Column("id", Id, primary_key=True),
    required("article_id", Id, sa.ForeignKey("articles.id"), index=True),
    required("position", sa.Integer),
    required("text", sa.Text),
    required("digest", sa.Text),
    required("communities", sa.Text),
    required("file_id", Id, sa.ForeignKey("files.id")),
    required("line", sa.Integer),
    sa.Column("row_id", sa.Text),
    required("ingested_at", Moment, default=now),
    sa.Column("superseded_at", Moment),
)
