"""Labelled paragraphs, and the knowledge tags of any text."""

import sqlalchemy as sa

from pcl.db.tables.base import Id, Moment, metadata, now, required

labels = sa.Table(
    "labels",
    metadata,
    sa.Column("id", Id, primary_key=True),
    required("key", sa.Text, unique=True),
    required("article", sa.Text, index=True),
    required("split", sa.Text),
    required("text", sa.Text),
    required("fingerprint", sa.Text, index=True),
    required("grade", sa.Integer),
    sa.Column("community", sa.Text),
    sa.Column("categories", sa.JSON(none_as_null=True)),
    required("spans", sa.JSON),
    required("file_id", Id, sa.ForeignKey("files.id")),
    required("imported_at", Moment, default=now),
)

# Whether a news article belongs to training or to the holdout, assigned permanently at its first decision.
# `article` is the value that its labels have in `labels.article`.
article_sides = sa.Table(
    "article_sides",
    metadata,
    sa.Column("article_id", Id, sa.ForeignKey("articles.id"), primary_key=True, autoincrement=False),
    required("article", sa.Text, index=True),
    required("split", sa.Text),
)

tags = sa.Table(
    "tags",
    metadata,
    # Keyed by the text, so that news and labelled paragraphs share their tags.
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("source", sa.Text, primary_key=True),
    sa.Column("tagger", sa.Text, primary_key=True),
    sa.Column("spans", sa.JSON(none_as_null=True)),
    sa.Column("failure", sa.Text),
)
