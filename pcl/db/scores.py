"""Which paragraphs wait for a score, and writing scores."""

import json
from collections.abc import Mapping
from typing import Any, Literal

import sqlalchemy as sa

from pcl.db.engine import upsert
from pcl.db.tables.base import now
from pcl.db.tables.models import scores
from pcl.db.tables.views import scored_paragraphs
from pcl.records import Score

Selection = Literal["all", "pending", "flagged"]

_view = scored_paragraphs.c
_CONDITIONS: dict[Selection, Any] = {
    "all": sa.true(),
    "pending": _view.scored_at.is_(None),
    "flagged": _view.flagged == sa.true(),
}


def count(connection: sa.Connection, selection: Selection) -> int:
    return _count(connection, _CONDITIONS[selection])


def count_from_other_versions(connection: sa.Connection, version: str) -> int:
    return _count(connection, _view.model_version != version)


def page(connection: sa.Connection, selection: Selection, after: int, size: int) -> dict[int, str]:
    """Texts by paragraph id, in order."""
    query = sa.select(_view.paragraph_id, _view.text).where(
        _CONDITIONS[selection], _view.paragraph_id > after
    )
    return {
        row.paragraph_id: row.text for row in connection.execute(query.order_by("paragraph_id").limit(size))
    }


def store(
    connection: sa.Connection, version: str, threshold: float, by_paragraph: Mapping[int, Score]
) -> None:
    common = {"model_version": version, "threshold": threshold, "scored_at": now()}
    rows = [
        {
            "paragraph_id": paragraph,
            "probability": score.probability,
            "uncertainty": score.uncertainty,
            "flagged": score.flagged,
            "stage": score.stage,
            "not_scored_reason": score.not_scored_reason,
            "categories": ",".join(score.categories) or None,
            "highlights": json.dumps(score.highlights) if score.highlights else None,
            "quoted": score.quoted,
            **common,
        }
        for paragraph, score in by_paragraph.items()
    ]
    upsert(connection, scores, rows)


def _count(connection: sa.Connection, condition: Any) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(scored_paragraphs).where(condition)) or 0
