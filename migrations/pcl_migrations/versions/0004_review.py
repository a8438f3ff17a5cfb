"""Add the review desk's tables, and extend the views with the reasons for flags and the review status."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)

SCORED_PARAGRAPHS = """
SELECT p.id AS paragraph_id, p.article_id, a.source, a.url, a.title, a.published_at, p.position, p.text,
       p.communities, s.probability, s.uncertainty, s.flagged, s.categories, s.stage,
       s.model_version, s.scored_at, COALESCE(r.status, 'unreviewed') AS review_status, s.not_scored_reason,
       p.row_id, a.country, p.ingested_at, s.threshold, s.highlights, s.quoted
FROM paragraphs p
JOIN articles a ON a.id = p.article_id
LEFT JOIN scores s ON s.paragraph_id = p.id
LEFT JOIN reviews r ON r.article_id = p.article_id AND r.digest = p.digest
WHERE p.superseded_at IS NULL
"""
VIEWS = {
    "scored_paragraphs": SCORED_PARAGRAPHS,
    "flagged_paragraphs": "SELECT * FROM scored_paragraphs WHERE flagged = TRUE",
}
DECISIONS = """
CREATE VIEW decisions AS
SELECT d.id AS decision_id, d.decided_at, d.moderator, d.verdict,
       CASE WHEN r.decision_id IS NOT NULL THEN 'stands'
            WHEN u.id IS NOT NULL THEN 'withdrawn'
            ELSE 'noted' END AS state,
       d.via, d.categories, d.note, d.paragraph_id, d.article_id, a.source, a.url, a.title, d.text,
       d.model_version, d.probability, d.uncertainty, d.threshold, d.flagged,
       d.follows, d.overrules, d.undoes, s.split
FROM review_log d
JOIN articles a ON a.id = d.article_id
LEFT JOIN reviews r ON r.decision_id = d.id
LEFT JOIN review_log u ON u.undoes = d.id
LEFT JOIN article_sides s ON s.article_id = d.article_id
"""
REFUSAL = "'the review log is append-only'"


def upgrade() -> None:
    sqlite = op.get_bind().dialect.name == "sqlite"
    _create_decision_tables()
    _make_log_append_only(sqlite)
    _create_queue_tables()
    _create_account_tables()
    for name, query in VIEWS.items():
        if sqlite:
            op.execute(f"DROP VIEW {name}")
            op.execute(f"CREATE VIEW {name} AS {query}")
        else:  # this keeps users' grants, and their own views on top of ours
            op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
    op.execute(DECISIONS)


def _create_decision_tables() -> None:
    op.create_table(
        "review_log",
        *_required(id=ID, paragraph_id=ID, article_id=ID, digest=sa.Text, text=sa.Text, fingerprint=sa.Text),
        *_required(moderator=sa.Text, decided_at=MOMENT, verdict=sa.Text, via=sa.Text, overrules=sa.Boolean),
        *_optional(categories=sa.Text, note=sa.Text, follows=ID, undoes=ID, second_until=MOMENT),
        *_optional(model_version=sa.Text, probability=sa.Double, uncertainty=sa.Double),
        *_optional(threshold=sa.Double, flagged=sa.Boolean),
        *_keys("review_log", ["id"], paragraph_id="paragraphs", article_id="articles"),
        *_keys("review_log", [], follows="review_log", undoes="review_log"),
        sa.UniqueConstraint("undoes", name="uq_review_log_undoes"),
    )
    op.create_table(
        "reviews",
        *_required(article_id=ID, digest=sa.Text, decision_id=ID, status=sa.Text),
        *_optional(second_until=MOMENT),
        *_keys("reviews", ["article_id", "digest"], article_id="articles", decision_id="review_log"),
        sa.UniqueConstraint("decision_id", name="uq_reviews_decision_id"),
    )
    op.create_table(
        "article_sides",
        *_required(article_id=ID, article=sa.Text, split=sa.Text),
        *_keys("article_sides", ["article_id"], article_id="articles"),
    )
    for table, *columns in (
        ("review_log", "article_id", "digest"),
        ("review_log", "moderator", "id"),
        ("review_log", "fingerprint"),
        ("review_log", "via"),
        ("reviews", "second_until"),
        ("article_sides", "article"),
        ("labels", "article"),
    ):
        op.create_index(f"ix_{table}_{columns[0]}", table, columns)


def _make_log_append_only(sqlite: bool) -> None:
    if sqlite:
        for change in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER review_log_no_{change} BEFORE {change} ON review_log "
                f"BEGIN SELECT RAISE(ABORT, {REFUSAL}); END"
            )
    else:
        op.execute(
            "CREATE OR REPLACE FUNCTION review_log_no_change() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE EXCEPTION {REFUSAL}; END $$"
        )
        op.execute(
            "CREATE TRIGGER review_log_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON review_log "
            "EXECUTE FUNCTION review_log_no_change()"
        )


def _create_queue_tables() -> None:
    op.create_table(
        "claims",
        *_required(moderator=sa.Text, paragraph_id=ID, via=sa.Text, score=sa.JSON, expires_at=MOMENT),
        *_optional(asked=sa.Text),
        *_keys("claims", ["moderator"], paragraph_id="paragraphs"),
    )
    op.create_table(
        "skips",
        *_required(moderator=sa.Text, paragraph_id=ID),
        *_keys("skips", ["moderator", "paragraph_id"], paragraph_id="paragraphs"),
    )
    op.create_table(
        "audit_draws",
        *_required(id=ID, paragraph_id=ID, model_version=sa.Text, probability=sa.Double, flagged=sa.Boolean),
        *_required(stratum=sa.Text, sampling_probability=sa.Double, drawn_at=MOMENT),
        *_keys("audit_draws", ["id"], paragraph_id="paragraphs"),
    )
    op.add_column("scores", sa.Column("reviewed", sa.Boolean, nullable=False, server_default=sa.false()))
    flagged = sa.column("flagged", sa.Boolean) == sa.true()
    for name, columns in (
        ("likelihood", ["probability"]),
        ("uncertainty", ["uncertainty", "probability"]),
        ("age", []),
    ):
        op.create_index(
            f"ix_queue_by_{name}",
            "scores",
            ["flagged", "reviewed", *columns, "paragraph_id"],
            sqlite_where=flagged,
            postgresql_where=flagged,
            postgresql_ops={"uncertainty": "NULLS FIRST"},  # the order that SQLite uses
        )


def _create_account_tables() -> None:
    op.create_table(
        "accounts",
        *_required(name=sa.Text, created_at=MOMENT),
        *_optional(password_hash=sa.Text),
        *_keys("accounts", ["name"]),
    )
    op.create_table(
        "credentials",
        *_required(digest=sa.Text, account=sa.Text, kind=sa.Text),
        *_optional(expires_at=MOMENT),
        *_keys("credentials", ["digest"]),
        sa.ForeignKeyConstraint(
            ["account"], ["accounts.name"], name="fk_credentials_account", ondelete="CASCADE"
        ),
    )
    op.create_table(
        "sign_in_attempts",
        *_required(id=ID, name_digest=sa.Text, address=sa.Text, tried_at=MOMENT),
        *_keys("sign_in_attempts", ["id"]),
    )


def _required(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _optional(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in kinds.items()]


def _keys(table: str, primary: list[str], **references: str) -> list[sa.Constraint]:
    keys: list[sa.Constraint] = [sa.PrimaryKeyConstraint(*primary, name=f"pk_{table}")] if primary else []
    return keys + [
        sa.ForeignKeyConstraint([column], [f"{target}.id"], name=f"fk_{table}_{column}")
        for column, target in references.items()
    ]
