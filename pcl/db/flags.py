"""Queries on the public views `flagged_paragraphs` and `scored_paragraphs`."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from pcl.db.engine import stream_rows
from pcl.db.search import build_conditions
from pcl.db.tables.views import flagged_paragraphs, scored_paragraphs
from pcl.records.filters import KINDS, Filters

COLUMNS = scored_paragraphs.c.keys()


def list_flags(connection: sa.Connection, filters: Filters, limit: int | None) -> Iterator[dict[str, Any]]:
    """Yield the flags that match the filters, the most probable first."""
    view = flagged_paragraphs.c
    query = flagged_paragraphs.select().where(*build_conditions(flagged_paragraphs.c, filters))
    return stream_rows(connection, query.order_by(view.probability.desc(), view.paragraph_id).limit(limit))


def count_flags(connection: sa.Connection, filters: Filters) -> int:
    query = sa.select(sa.func.count()).select_from(flagged_paragraphs)
    return connection.scalar(query.where(*build_conditions(flagged_paragraphs.c, filters))) or 0


def list_paragraphs(connection: sa.Connection, filters: Filters) -> Iterator[dict[str, Any]]:
    """Yield the matching rows of `scored_paragraphs`, ordered by article, kind and position."""
    view = scored_paragraphs.c
    kind_order = sa.case({kind: rank for rank, kind in enumerate(KINDS)}, value=view.kind)
    query = scored_paragraphs.select().where(*build_conditions(view, filters))
    return stream_rows(connection, query.order_by(view.article_id, kind_order, view.position))
