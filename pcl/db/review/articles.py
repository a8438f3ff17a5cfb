"""Queries for whole articles: one with its paragraphs and decisions, or many in rank order."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal

import sqlalchemy as sa

from pcl.db import search
from pcl.db.engine import stream_rows
from pcl.db.tables.news import articles, paragraphs
from pcl.db.tables.review import review_log, reviews
from pcl.db.tables.views import decisions, scored_paragraphs
from pcl.records.filters import Filters

Order = Literal["confirmed", "waiting", "latest"]

_view = scored_paragraphs.c
_ARTICLES = sa.select(*articles.c["id", "title", "url", "source", "section", "author", "published_at"])


def get_article(connection: sa.Connection, article_id: int) -> dict[str, Any] | None:
    row = connection.execute(_ARTICLES.where(articles.c.id == article_id)).mappings().first()
    return None if row is None else dict(row)


def list_paragraphs(connection: sa.Connection, article_id: int) -> list[dict[str, Any]]:
    """Return an article's paragraphs with their scores, including those that an edit has replaced."""
    query = search.PARAGRAPHS.where(paragraphs.c.article_id == article_id)
    return list(stream_rows(connection, query.order_by(paragraphs.c.position, paragraphs.c.id)))


def list_decisions(connection: sa.Connection, article_id: int) -> list[dict[str, Any]]:
    """Return an article's verdicts that were not withdrawn, oldest first, each with its text's digest."""
    query = (
        sa.select(decisions, review_log.c.digest)
        .join_from(decisions, review_log, review_log.c.id == decisions.c.decision_id)
        .where(review_log.c.article_id == article_id, decisions.c.state != "withdrawn")
        .where(decisions.c.verdict.not_in(("undo", "skipped")))
    )
    return list(stream_rows(connection, query.order_by(decisions.c.decision_id)))


def list_ranked(
    connection: sa.Connection,
    filters: Filters,
    order: Order,
    hidden: Collection[int],
    offset: int,
    limit: int,
) -> list[dict[str, Any]]:
    """Return the articles that have a matching paragraph, with counts of confirmed and waiting ones.

    The counts cover the whole article, except the paragraphs in `hidden`.
    """
    shown = sa.select(_view.article_id, _view.review_status).where(_view.paragraph_id.not_in(hidden))
    # Two queries, so that each can use an index.
    marked = sa.union_all(
        shown.where(_view.flagged == sa.true(), _view.review_status == "unreviewed"),
        shown.where(
            _view.review_status == "confirmed", _view.article_id.in_(sa.select(reviews.c.article_id))
        ),
    ).subquery()
    counts = (
        sa.select(
            marked.c.article_id,
            sa.func.count().filter(marked.c.review_status == "confirmed").label("confirmed"),
            sa.func.count().filter(marked.c.review_status == "unreviewed").label("waiting"),
        )
        .group_by(marked.c.article_id)
        .subquery()
    )
    confirmed, waiting = (
        sa.func.coalesce(counts.c[name], 0).label(name) for name in ("confirmed", "waiting")
    )
    arrival = sa.select(sa.func.min(paragraphs.c.ingested_at)).where(paragraphs.c.article_id == articles.c.id)
    keys: dict[Order, Sequence[sa.ColumnElement[Any]]] = {
        "confirmed": (confirmed, waiting),
        "waiting": (waiting, confirmed),
        "latest": (sa.func.coalesce(articles.c.published_at, arrival.scalar_subquery()),),
    }
    query = (
        _ARTICLES.add_columns(confirmed, waiting)
        .outerjoin(counts, counts.c.article_id == articles.c.id)
        .where(_has_match(filters))
        .order_by(*(key.desc() for key in keys[order]), articles.c.id.desc())
    )
    return list(stream_rows(connection, query.offset(offset).limit(limit)))


def count_articles(connection: sa.Connection, filters: Filters) -> int:
    return search.count_rows(connection, sa.select(articles.c.id).where(_has_match(filters)))


def count_paragraphs(
    connection: sa.Connection, article_ids: Collection[int], hidden: Collection[int]
) -> dict[int, dict[str, int]]:
    """Count each article's current paragraphs, and those that are not scored, unsure, dismissed or hidden."""
    count, is_hidden = sa.func.count, _view.paragraph_id.in_(hidden)
    query = sa.select(
        _view.article_id,
        count().label("paragraphs"),
        count()
        .filter(_view.probability.is_(None), _view.review_status == "unreviewed", ~is_hidden)
        .label("not_scored"),
        *(
            count().filter(_view.review_status == name, ~is_hidden).label(name)
            for name in ("unsure", "dismissed")
        ),
        count().filter(is_hidden).label("blind"),
    )
    rows = stream_rows(connection, query.where(_view.article_id.in_(article_ids)).group_by(_view.article_id))
    return {row.pop("article_id"): row for row in rows}


def get_opening(connection: sa.Connection, article_id: int) -> str:
    """Return an article's first paragraph, which names it if it has no title."""
    return "".join(search.list_texts(connection, article_id, "body", 1))


def match_period(filters: Filters) -> Iterator[sa.ColumnElement[bool]]:
    """Yield conditions on `articles` that the period implies, so that the date's index can be used."""
    date = articles.c.published_at
    if filters.since:
        yield sa.or_(date.is_(None), date >= filters.since)
    if filters.until:
        yield sa.or_(date.is_(None), date <= filters.until)


def _has_match(filters: Filters) -> sa.ColumnElement[bool]:
    has_paragraph = sa.exists().where(
        _view.article_id == articles.c.id, *search.build_conditions(_view, filters)
    )
    return sa.and_(*match_period(filters), has_paragraph)
