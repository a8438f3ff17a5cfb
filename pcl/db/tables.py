"""The tables and the two public views, as the newest migration leaves them."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

REVISION = "0001"


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, so it is put back on reading."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


def now() -> datetime:
    return datetime.now(UTC)


_Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _required(name: str, *details: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *details, nullable=False, **options)


metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)

files = sa.Table(
    "files",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    _required("path", sa.Text, unique=True),
    # Of the content that was last read to its end, with what that gave.
    sa.Column("digest", sa.Text, index=True),
    sa.Column("paragraphs", sa.Integer),
)

rejected_rows = sa.Table(
    "rejected_rows",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    _required("file_id", _Id, sa.ForeignKey("files.id"), index=True),
    sa.Column("line", sa.Integer),
    _required("reason", sa.Text),
    _required("content", sa.Text),
    _required("rejected_at", Moment, default=now),
)

articles = sa.Table(
    "articles",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    _required("key", sa.Text, unique=True),
    sa.Column("source", sa.Text),
    sa.Column("url", sa.Text),
    sa.Column("title", sa.Text),
    sa.Column("published_at", Moment, index=True),
    sa.Column("country", sa.Text),
)

paragraphs = sa.Table(
    "paragraphs",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    _required("article_id", _Id, sa.ForeignKey("articles.id"), index=True),
    _required("position", sa.Integer),
    _required("text", sa.Text),
    _required("digest", sa.Text),
    _required("communities", sa.Text),
    _required("file_id", _Id, sa.ForeignKey("files.id")),
    _required("line", sa.Integer),
    sa.Column("row_id", sa.Text),
    _required("ingested_at", Moment, default=now),
    sa.Column("superseded_at", Moment),
)

labels = sa.Table(
    "labels",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    _required("key", sa.Text, unique=True),
    _required("article", sa.Text),
    _required("split", sa.Text),
    _required("text", sa.Text),
    _required("fingerprint", sa.Text, index=True),
    _required("grade", sa.Integer),
    sa.Column("community", sa.Text),
    sa.Column("categories", sa.JSON(none_as_null=True)),
    _required("spans", sa.JSON),
    _required("file_id", _Id, sa.ForeignKey("files.id")),
    _required("imported_at", Moment, default=now),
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

models = sa.Table(
    "models",
    metadata,
    sa.Column("version", sa.Text, primary_key=True),
    _required("recipe", sa.Text),
    _required("created_at", Moment, default=now),
)

promotions = sa.Table(
    "promotions",
    metadata,
    sa.Column("id", _Id, primary_key=True),
    _required("version", sa.Text, sa.ForeignKey("models.version")),
    _required("reason", sa.Text),
    _required("promoted_at", Moment, default=now),
)

scores = sa.Table(
    "scores",
    metadata,
    sa.Column("paragraph_id", _Id, sa.ForeignKey("paragraphs.id"), primary_key=True, autoincrement=False),
    _required("model_version", sa.Text, sa.ForeignKey("models.version")),
    sa.Column("probability", sa.Double),
    sa.Column("uncertainty", sa.Double),
    sa.Column("flagged", sa.Boolean),
    sa.Column("stage", sa.Text),
    sa.Column("not_scored_reason", sa.Text),
    _required("scored_at", Moment),
    sa.Index("ix_scores_flagged", "flagged", "probability"),
)


def _view(name: str) -> sa.TableClause:
    return sa.table(
        name,
        sa.column("paragraph_id", _Id),
        sa.column("article_id", _Id),
        sa.column("source", sa.Text),
        sa.column("url", sa.Text),
        sa.column("title", sa.Text),
        sa.column("published_at", Moment),
        sa.column("position", sa.Integer),
        sa.column("text", sa.Text),
        sa.column("communities", sa.Text),
        sa.column("probability", sa.Double),
        sa.column("uncertainty", sa.Double),
        sa.column("flagged", sa.Boolean),
        sa.column("categories", sa.Text),
        sa.column("stage", sa.Text),
        sa.column("model_version", sa.Text),
        sa.column("scored_at", Moment),
        sa.column("review_status", sa.Text),
        sa.column("not_scored_reason", sa.Text),
        sa.column("row_id", sa.Text),
        sa.column("country", sa.Text),
        sa.column("ingested_at", Moment),
    )


scored_paragraphs = _view("scored_paragraphs")
flagged_paragraphs = _view("flagged_paragraphs")
