"""Which paragraphs wait for a score, and writing scores."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Literal

import sqlalchemy as sa

from pcl.db.engine import upsert
from pcl.db.tables import now, scored_paragraphs, scores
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


def store(connection: sa.Connection, version: str, by_paragraph: Mapping[int, Score]) -> None:
    common = {"model_version": version, "scored_at": now()}
    rows = [
        {"paragraph_id": paragraph, "stage": None if score.not_scored_reason else "ensemble"}
        | asdict(score)
        | common
        for paragraph, score in by_paragraph.items()
    ]
    upsert(connection, scores, rows)


def _count(connection: sa.Connection, condition: Any) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(scored_paragraphs).where(condition)) or 0
