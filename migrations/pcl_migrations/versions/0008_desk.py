"""Add roles and token scopes, several claims for each moderator, and the arrival time of each flag.

Also add `kind`, `author` and `section` to the view `decisions`. Existing accounts become editors, and
existing tokens get no limit, so that both keep all their rights.
"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

MOMENT = sa.DateTime(timezone=True)

DECISIONS = """
SELECT d.id AS decision_id, d.decided_at, d.moderator, d.verdict,
       CASE WHEN r.decision_id IS NOT NULL THEN 'stands'
            WHEN u.id IS NOT NULL THEN 'withdrawn'
            ELSE 'noted' END AS state,
       d.via, d.categories, d.note, d.paragraph_id, d.article_id, a.source, a.url, a.title, d.text,
       d.model_version, d.probability, d.uncertainty, d.threshold, d.flagged,
       d.follows, d.overrules, d.undoes, s.split, p.kind, a.author, a.section
FROM review_log d
JOIN articles a ON a.id = d.article_id
JOIN paragraphs p ON p.id = d.paragraph_id
LEFT JOIN reviews r ON r.decision_id = d.id
LEFT JOIN review_log u ON u.undoes = d.id
LEFT JOIN article_sides s ON s.article_id = d.article_id
"""
COPY_ARRIVALS = """
UPDATE scores SET arrived_at = (SELECT ingested_at FROM paragraphs WHERE id = paragraph_id)
WHERE flagged = TRUE
"""


def upgrade() -> None:
    op.add_column("accounts", sa.Column("role", sa.Text, nullable=False, server_default="editor"))
    op.add_column("accounts", sa.Column("removed_at", MOMENT))
    op.add_column("credentials", sa.Column("scope", sa.Text))

    with op.batch_alter_table("claims") as claims:
        claims.drop_constraint("pk_claims", type_="primary")
        claims.create_primary_key("pk_claims", ["moderator", "paragraph_id"])

    op.add_column("scores", sa.Column("arrived_at", MOMENT))
    op.execute(COPY_ARRIVALS)
    op.drop_index("ix_queue_by_age", "scores")
    flagged = sa.column("flagged", sa.Boolean) == sa.true()
    op.create_index(
        "ix_queue_by_age",
        "scores",
        ["flagged", "reviewed", "arrived_at", "paragraph_id"],
        sqlite_where=flagged,
        postgresql_where=flagged,
    )

    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP VIEW decisions")
        op.execute(f"CREATE VIEW decisions AS {DECISIONS}")
    else:  # this keeps users' grants, and their own views on top of ours
        op.execute(f"CREATE OR REPLACE VIEW decisions AS {DECISIONS}")
