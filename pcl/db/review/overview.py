"""Counts for the overview."""

from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from pcl.db.deletion import retention
from pcl.db.review.articles import match_period
from pcl.db.search import build_conditions
from pcl.db.tables.models import scores
from pcl.db.tables.news import articles
from pcl.db.tables.review import review_log, reviews
from pcl.db.tables.views import flagged_paragraphs, scored_paragraphs
from pcl.records.filters import Filters


class Cell(NamedTuple):
    """The counts of an article's paragraphs that have the same date and mention the same communities."""

    article_id: int
    day: str  # in UTC, as YYYY-MM-DD
    communities: str
    paragraphs: int  # those with a score
    not_scored: int
    flags: int
    confirmed: int
    dismissed: int
    unsure: int
    misses: int
    is_deleted: bool  # retention has deleted them, with no flag reviewed
    source: str | None
    section: str | None
    author: str | None


def count_cells(connection: sa.Connection, filters: Filters) -> list[Cell]:
    """Count the current paragraphs that match the filters, including those that retention has deleted."""
    view, count = scored_paragraphs.c, sa.func.count
    flagged = view.flagged == sa.true()
    day = _format_day(connection, sa.func.coalesce(view.published_at, view.ingested_at))
    conditions = list(build_conditions(view, filters))
    if in_period := list(match_period(filters)):
        conditions.append(view.article_id.in_(sa.select(articles.c.id).where(*in_period)))
    counts = (
        sa.select(
            view.article_id,
            day.label("day"),
            view.communities,
            count(view.probability),
            count() - count(view.probability),
            count().filter(flagged),
            *(
                count().filter(flagged, view.review_status == name)
                for name in ("confirmed", "dismissed", "unsure")
            ),
            count().filter(view.flagged.is_not(sa.true()), view.review_status == "confirmed"),
        )
        .where(*conditions)
        .group_by(view.article_id, "day", view.communities)
        .subquery()
    )
    details = articles.c["source", "section", "author"]
    stored = sa.select(counts, sa.false(), *details).join_from(
        counts, articles, articles.c.id == counts.c.article_id
    )
    # One statement, so that an article which retention deletes meanwhile is counted exactly once.
    query: sa.Executable = sa.union_all(stored, _select_deleted_cells(connection, filters))
    return list(map(Cell._make, connection.execute(query)))


def _select_deleted_cells(connection: sa.Connection, filters: Filters) -> sa.SelectBase:
    kept = retention.COUNTS.c
    return sa.select(
        kept.article_id,
        _format_day(connection, sa.func.coalesce(kept.published_at, kept.ingested_at)),
        *kept["communities", "scored", "not_scored", "flags"],
        *(sa.literal(0).label(name) for name in ("confirmed", "dismissed", "unsure", "misses")),
        sa.true(),
        *kept["source", "section", "author"],
    ).where(*build_conditions(kept, filters))


def _format_day(connection: sa.Connection, moment: sa.ColumnElement[Any]) -> sa.ColumnElement[str]:
    if connection.dialect.name == "postgresql":
        return sa.func.to_char(sa.func.timezone("UTC", moment), "YYYY-MM-DD")
    return sa.func.substr(moment, 1, 10, type_=sa.Text)


def find_longest_wait(connection: sa.Connection, filters: Filters) -> datetime | None:
    """Return when the first of the unreviewed flags that match the filters arrived."""
    view = flagged_paragraphs.c
    query = sa.select(sa.func.min(view.ingested_at)).where(view.review_status == "unreviewed")
    moment: datetime | None = connection.scalar(query.where(*build_conditions(view, filters)))
    return moment


def count_verdicts(connection: sa.Connection) -> Counter[tuple[str | None, bool | None, str]]:
    """Count standing verdicts by model version, whether it flagged the text, and verdict."""
    keys = review_log.c["model_version", "flagged", "verdict"]
    standing = review_log.c.id == reviews.c.decision_id
    query = sa.select(*keys, sa.func.count()).join_from(reviews, review_log, standing).group_by(*keys)
    return Counter({tuple(row[:3]): row[3] for row in connection.execute(query)})


def get_last_scoring_time(connection: sa.Connection) -> datetime | None:
    moment: datetime | None = connection.scalar(sa.select(sa.func.max(scores.c.scored_at)))
    return moment
