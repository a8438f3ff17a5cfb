"""Add what deleting articles needs, and the running totals of paragraphs by their kind of score.

The review log stays append-only, except that an article's entries can be deleted once its erasure is logged.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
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
UNION ALL
SELECT id, logged_at, operator, CASE WHEN lifts IS NULL THEN 'erased' ELSE 'lifted' END, 'noted',
       'erase', NULL, reason, NULL, article_id, NULL, NULL, NULL, '',
       NULL, NULL, NULL, NULL, NULL,
       NULL, FALSE, lifts, NULL, NULL, NULL, NULL
FROM erasures
"""
COUNT_PARAGRAPHS = """
INSERT INTO paragraph_totals (model_version, threshold, stage, spot_check, flagged, paragraphs, first_id)
SELECT COALESCE(s.model_version, ''), COALESCE(s.threshold, -1), COALESCE(s.stage, ''),
       COALESCE(s.spot_check, FALSE), COALESCE(s.flagged, FALSE), count(*), min(p.id)
FROM paragraphs p LEFT JOIN scores s ON s.paragraph_id = p.id
WHERE p.superseded_at IS NULL
GROUP BY 1, 2, 3, 4, 5
"""
REFUSAL = "'the review log is append-only'"
NOT_ERASED = "NOT EXISTS (SELECT 1 FROM erasures WHERE article_id = OLD.article_id)"


def upgrade() -> None:
    _create_erasure_tables()
    _create_totals()
    op.create_index("ix_paragraphs_ingested_at", "paragraphs", ["ingested_at", "id"])
    # Without these, deleting a paragraph or a log entry scans the tables that may refer to it.
    for table in ("review_log", "audit_draws", "skips"):
        op.create_index(f"ix_{table}_paragraph_id", table, ["paragraph_id"])
    op.create_index("ix_review_log_follows", "review_log", ["follows"])

    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP VIEW decisions")
        op.execute(f"CREATE VIEW decisions AS {DECISIONS}")
        op.execute("DROP TRIGGER review_log_no_delete")
        op.execute(
            f"CREATE TRIGGER review_log_no_delete BEFORE DELETE ON review_log WHEN {NOT_ERASED} "
            f"BEGIN SELECT RAISE(ABORT, {REFUSAL}); END"
        )
    else:
        op.execute(f"CREATE OR REPLACE VIEW decisions AS {DECISIONS}")  # this keeps users' grants
        op.execute("DROP TRIGGER review_log_no_change ON review_log")
        op.execute(
            "CREATE TRIGGER review_log_no_change BEFORE UPDATE OR TRUNCATE ON review_log "
            "EXECUTE FUNCTION review_log_no_change()"
        )
        op.execute(
            "CREATE OR REPLACE FUNCTION review_log_no_delete() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN IF {NOT_ERASED} THEN RAISE EXCEPTION {REFUSAL}; END IF; RETURN OLD; END $$"
        )
        op.execute(
            "CREATE TRIGGER review_log_no_delete BEFORE DELETE ON review_log "
            "FOR EACH ROW EXECUTE FUNCTION review_log_no_delete()"
        )


def _create_erasure_tables() -> None:
    op.create_table(
        "erasures",
        sa.Column("id", ID, nullable=False, autoincrement=False),
        sa.Column("article_id", ID),
        sa.Column("operator", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("logged_at", MOMENT, nullable=False),
        sa.Column("lifts", ID),
        sa.Column("ingested_at", MOMENT),
        sa.Column("finished_at", MOMENT),
        sa.PrimaryKeyConstraint("id", name="pk_erasures"),
        sa.ForeignKeyConstraint(["lifts"], ["erasures.id"], name="fk_erasures_lifts"),
    )
    op.create_index("ix_erasures_article_id", "erasures", ["article_id"])
    op.create_table(
        "erased_hashes",
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("erasure_id", ID, nullable=False),
        sa.PrimaryKeyConstraint("kind", "hash", "erasure_id", name="pk_erased_hashes"),
        sa.ForeignKeyConstraint(["erasure_id"], ["erasures.id"], name="fk_erased_hashes_erasure_id"),
    )
    op.create_table(
        "used_ids",
        sa.Column("table_name", sa.Text, nullable=False),
        sa.Column("highest", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("table_name", name="pk_used_ids"),
    )


def _create_totals() -> None:
    key: dict[str, Any] = {
        "model_version": sa.Text(),
        "threshold": sa.Double(),
        "stage": sa.Text(),
        "spot_check": sa.Boolean(),
        "flagged": sa.Boolean(),
    }
    op.create_table(
        "paragraph_totals",
        *(sa.Column(name, kind, nullable=False) for name, kind in key.items()),
        sa.Column("paragraphs", sa.BigInteger, nullable=False),
        sa.Column("first_id", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint(*key, name="pk_paragraph_totals"),
    )
    op.execute(COUNT_PARAGRAPHS)
