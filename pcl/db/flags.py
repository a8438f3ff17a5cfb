"""Reading the public views."""

import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from pcl.db.engine import stream
from pcl.db.tables.views import flagged_paragraphs, scored_paragraphs
from pcl.records import Filters

COLUMNS = scored_paragraphs.c.keys()

_ANY_QUOTE = re.compile("['‘’\"“”]")


def flags(connection: sa.Connection, filters: Filters, limit: int | None) -> Iterator[dict[str, Any]]:
    """The most probable first."""
    view = flagged_paragraphs.c
    query = flagged_paragraphs.select().where(*_conditions(filters))
    return stream(connection, query.order_by(view.probability.desc(), view.paragraph_id).limit(limit))


def count_flags(connection: sa.Connection, filters: Filters) -> int:
    query = sa.select(sa.func.count()).select_from(flagged_paragraphs).where(*_conditions(filters))
    return connection.scalar(query) or 0


def paragraphs(connection: sa.Connection) -> Iterator[dict[str, Any]]:
    """In reading order."""
    return stream(connection, scored_paragraphs.select().order_by("article_id", "position"))


def _conditions(filters: Filters) -> Iterator[sa.ColumnElement[bool]]:
    view = flagged_paragraphs.c
    date = sa.func.coalesce(view.published_at, view.ingested_at)
    for column, low, high in (
        (date, filters.since, filters.until),
        (view.probability, filters.min_probability, filters.max_probability),
        (view.uncertainty, filters.min_uncertainty, filters.max_uncertainty),
    ):
        if low is not None:
            yield column >= low
        if high is not None:
            yield column <= high
    if filters.source:
        yield sa.func.lower(view.source) == sa.func.lower(filters.source)
    if filters.community:
        yield ("," + view.communities + ",").contains(f",{filters.community},", autoescape=True)
    if filters.text:
        # A typed quote has to find a curly one, so it stands for any one character.
        pattern = _ANY_QUOTE.sub("_", re.sub(r"[%_/]", r"/\g<0>", filters.text))
        yield view.text.ilike(f"%{pattern}%", escape="/")
