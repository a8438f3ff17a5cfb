"""The public views."""

import sqlalchemy as sa

from pcl.db.tables.base import Id, Moment


def _view(name: str) -> sa.TableClause:
    return sa.table(
        name,
        sa.column("paragraph_id", Id),
        sa.column("article_id", Id),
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
        sa.column("threshold", sa.Double),
        sa.column("highlights", sa.Text),
        sa.column("quoted", sa.Boolean),
    )


scored_paragraphs = _view("scored_paragraphs")
flagged_paragraphs = _view("flagged_paragraphs")

decisions = sa.table(
    "decisions",
    sa.column("decision_id", Id),
    sa.column("decided_at", Moment),
    sa.column("moderator", sa.Text),
    sa.column("verdict", sa.Text),
    sa.column("state", sa.Text),
    sa.column("via", sa.Text),
    sa.column("categories", sa.Text),
    sa.column("note", sa.Text),
    sa.column("paragraph_id", Id),
    sa.column("article_id", Id),
    sa.column("source", sa.Text),
    sa.column("url", sa.Text),
    sa.column("title", sa.Text),
    sa.column("text", sa.Text),
    sa.column("model_version", sa.Text),
    sa.column("probability", sa.Double),
    sa.column("uncertainty", sa.Double),
    sa.column("threshold", sa.Double),
    sa.column("flagged", sa.Boolean),
    sa.column("follows", Id),
    sa.column("overrules", sa.Boolean),
    sa.column("undoes", Id),
    sa.column("split", sa.Text),
)
