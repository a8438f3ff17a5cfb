"""Create the tables for news, labels, tags, models and scores, and the two public views."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)

SCORED_PARAGRAPHS = """
CREATE VIEW scored_paragraphs AS
SELECT p.id AS paragraph_id, p.article_id, a.source, a.url, a.title, a.published_at, p.position, p.text,
       p.communities, s.probability, s.uncertainty, s.flagged, CAST(NULL AS TEXT) AS categories, s.stage,
       s.model_version, s.scored_at, CAST('unreviewed' AS TEXT) AS review_status, s.not_scored_reason,
       p.row_id, a.country, p.ingested_at
FROM paragraphs p
JOIN articles a ON a.id = p.article_id
LEFT JOIN scores s ON s.paragraph_id = p.id
WHERE p.superseded_at IS NULL
"""


def upgrade() -> None:
    _create(
        "files",
        ["id"],
        {"id": ID, "path": sa.Text},
        {"digest": sa.Text, "paragraphs": sa.Integer},
        sa.UniqueConstraint("path", name="uq_files_path"),
    )
    _create(
        "rejected_rows",
        ["id"],
        {"id": ID, "file_id": ID, "reason": sa.Text, "content": sa.Text, "rejected_at": MOMENT},
        {"line": sa.Integer},
        _reference("rejected_rows", "file_id", "files.id"),
    )
    _create(
        "articles",
        ["id"],
        {"id": ID, "key": sa.Text},
        {"source": sa.Text, "url": sa.Text, "title": sa.Text, "published_at": MOMENT, "country": sa.Text},
        sa.UniqueConstraint("key", name="uq_articles_key"),
    )
    _create(
        "paragraphs",
        ["id"],
        {
            "id": ID,
            "article_id": ID,
            "position": sa.Integer,
            "text": sa.Text,
            "digest": sa.Text,
            "communities": sa.Text,
            "file_id": ID,
            "line": sa.Integer,
            "ingested_at": MOMENT,
        },
        {"row_id": sa.Text, "superseded_at": MOMENT},
        _reference("paragraphs", "article_id", "articles.id"),
        _reference("paragraphs", "file_id", "files.id"),
    )
    _create(
        "labels",
        ["id"],
        {
            "id": ID,
            "key": sa.Text,
            "article": sa.Text,
            "split": sa.Text,
            "text": sa.Text,
            "fingerprint": sa.Text,
            "grade": sa.Integer,
            "spans": sa.JSON,
            "file_id": ID,
            "imported_at": MOMENT,
        },
        {"community": sa.Text, "categories": sa.JSON},
        sa.UniqueConstraint("key", name="uq_labels_key"),
        _reference("labels", "file_id", "files.id"),
    )
    _create(
        "tags",
        ["digest", "source", "tagger"],
        {"digest": sa.Text, "source": sa.Text, "tagger": sa.Text},
        {"spans": sa.JSON, "failure": sa.Text},
    )
    _create("models", ["version"], {"version": sa.Text, "recipe": sa.Text, "created_at": MOMENT}, {})
    _create(
        "promotions",
        ["id"],
        {"id": ID, "version": sa.Text, "reason": sa.Text, "promoted_at": MOMENT},
        {},
        _reference("promotions", "version", "models.version"),
    )
    _create(
        "scores",
        ["paragraph_id"],
        {"paragraph_id": ID, "model_version": sa.Text, "scored_at": MOMENT},
        {
            "probability": sa.Double,
            "uncertainty": sa.Double,
            "flagged": sa.Boolean,
            "stage": sa.Text,
            "not_scored_reason": sa.Text,
        },
        _reference("scores", "paragraph_id", "paragraphs.id"),
        _reference("scores", "model_version", "models.version"),
    )
    for table, *columns in (
        ("files", "digest"),
        ("rejected_rows", "file_id"),
        ("articles", "published_at"),
        ("paragraphs", "article_id"),
        ("labels", "fingerprint"),
        ("scores", "flagged", "probability"),
    ):
        op.create_index(f"ix_{table}_{columns[0]}", table, columns)
    op.execute(SCORED_PARAGRAPHS)
    op.execute("CREATE VIEW flagged_paragraphs AS SELECT * FROM scored_paragraphs WHERE flagged = TRUE")


def _create(
    name: str, key: list[str], required: dict[str, Any], optional: dict[str, Any], *rules: sa.Constraint
) -> None:
    columns = [
        sa.Column(column, kind, nullable=column in optional) for column, kind in (required | optional).items()
    ]
    op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"), *rules)


def _reference(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [target], name=f"fk_{table}_{column}")
