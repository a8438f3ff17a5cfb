"""The review desk, and the views with the reasons for flags."""

from alembic import op

revision = "0004"
down_revision = "0003"

SCORED_PARAGRAPHS = """
SELECT p.id AS paragraph_id, p.article_id, a.source, a.url, a.title, a.published_at, p.position, p.text,
       p.communities, s.probability, s.uncertainty, s.flagged, s.categories, s.stage,
       s.model_version, s.scored_at, CAST('unreviewed' AS TEXT) AS review_status, s.not_scored_reason,
       p.row_id, a.country, p.ingested_at, s.threshold, s.highlights, s.quoted
FROM paragraphs p
JOIN articles a ON a.id = p.article_id
LEFT JOIN scores s ON s.paragraph_id = p.id
WHERE p.superseded_at IS NULL
"""
VIEWS = {
    "scored_paragraphs": SCORED_PARAGRAPHS,
    "flagged_paragraphs": "SELECT * FROM scored_paragraphs WHERE flagged = TRUE",
}


def upgrade() -> None:
    for name, query in VIEWS.items():
        if op.get_bind().dialect.name == "sqlite":
            op.execute(f"DROP VIEW {name}")
            op.execute(f"CREATE VIEW {name} AS {query}")
        else:  # this keeps users' grants, and their own views on top of ours
            op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
