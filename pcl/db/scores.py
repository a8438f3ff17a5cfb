"""Which paragraphs wait for a score, and writing scores."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import sqlalchemy as sa

from pcl.db.engine import upsert
from pcl.db.tables.base import now
from pcl.db.tables.models import scores
from pcl.db.tables.news import paragraphs
from pcl.db.tables.views import scored_paragraphs
from pcl.records.scores import Score

Selection = Literal["all", "pending", "pending or screened", "flagged"]

_view = scored_paragraphs.c
_CONDITIONS: dict[Selection, Any] = {
    "all": sa.true(),
    "pending": _view.scored_at.is_(None),
    "pending or screened": sa.or_(_view.scored_at.is_(None), _view.stage == "screen"),
    "flagged": _view.flagged == sa.true(),
}


def count(connection: sa.Connection, selection: Selection) -> int:
    return _count(connection, _CONDITIONS[selection])


def count_from_other_versions(connection: sa.Connection, version: str) -> int:
    return _count(connection, _view.model_version != version)


def page(connection: sa.Connection, selection: Selection, after: int, size: int) -> dict[int, str]:
    return _texts(connection, _in_order(selection, _view.paragraph_id > after).limit(size))


def next_ids(connection: sa.Connection, selection: Selection, after: int, size: int) -> list[int]:
    return list(connection.scalars(_in_order(selection, _view.paragraph_id > after).limit(size)))


def within(connection: sa.Connection, selection: Selection, ids: Sequence[range]) -> dict[int, str]:
    inside = sa.or_(*(_view.paragraph_id.between(each[0], each[-1]) for each in ids))
    return _texts(connection, _in_order(selection, inside))


def latest_texts(connection: sa.Connection, size: int) -> list[str]:
    """In the order of their digests, so that any part of them is a fair sample."""
    query = sa.select(paragraphs.c.digest, paragraphs.c.text).where(paragraphs.c.superseded_at.is_(None))
    return [
        text for _, text in sorted(connection.execute(query.order_by(paragraphs.c.id.desc()).limit(size)))
    ]


def latest_by(connection: sa.Connection, version: str, size: int) -> list[tuple[str, float]]:
    """Texts with that version's probabilities, the newest first."""
    scored = (_view.model_version == version, _view.probability.is_not(None))
    query = sa.select(_view.text, _view.probability).where(*scored).order_by(_view.paragraph_id.desc())
    return [(row.text, row.probability) for row in connection.execute(query.limit(size))]


def sample(connection: sa.Connection, size: int) -> dict[int, str]:
    """Texts by paragraph id, drawn by their digests and so from all of the news alike."""
    query = sa.select(paragraphs.c.id, paragraphs.c.text).where(paragraphs.c.superseded_at.is_(None))
    return {row.id: row.text for row in connection.execute(query.order_by(paragraphs.c.digest).limit(size))}


def store(
    connection: sa.Connection, version: str, threshold: float, by_paragraph: Mapping[int, Score]
) -> None:
    common = {"model_version": version, "threshold": threshold, "scored_at": now()}
    rows = [{"paragraph_id": key, **score.as_row(), **common} for key, score in by_paragraph.items()]
    upsert(connection, scores, rows)


def any_decided_otherwise(connection: sa.Connection, version: str, threshold: float) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(_decided_otherwise(version, threshold)))))


def decide_again(connection: sa.Connection, version: str, threshold: float, screen_cut: float) -> None:
    """Lifts the flags under the threshold, and drops the scores that the ensemble has to look at again."""
    stale, score = _decided_otherwise(version, threshold), scores.c
    cut = sa.case((score.stage == "screen", screen_cut), else_=threshold)
    connection.execute(scores.delete().where(stale, score.flagged == sa.false(), score.probability >= cut))
    lifted = {"flagged": False, "categories": None, "highlights": None, "quoted": None}
    connection.execute(
        scores.update().where(stale, score.flagged, score.probability < threshold).values(lifted)
    )
    connection.execute(scores.update().where(stale).values(threshold=threshold))


def screening(connection: sa.Connection, version: str) -> list[int]:
    """How many paragraphs the screen decided, how many more were spot checks, and how many of those flags."""
    score = scores.c
    kinds = (score.stage == "screen", score.spot_check, sa.and_(score.spot_check, score.flagged))
    query = sa.select(*(sa.func.count().filter(kind) for kind in kinds)).join_from(scores, paragraphs)
    current = (score.model_version == version, paragraphs.c.superseded_at.is_(None))
    return list(connection.execute(query.where(*current)).one())


def _in_order(selection: Selection, place: sa.ColumnElement[bool]) -> sa.Select[int]:
    return sa.select(_view.paragraph_id).where(_CONDITIONS[selection], place).order_by(_view.paragraph_id)


def _texts(connection: sa.Connection, ids: sa.Select[int]) -> dict[int, str]:
    return {row.paragraph_id: row.text for row in connection.execute(ids.add_columns(_view.text))}


def _decided_otherwise(version: str, threshold: float) -> sa.ColumnElement[bool]:
    return sa.and_(scores.c.model_version == version, scores.c.threshold != threshold)


def _count(connection: sa.Connection, condition: Any) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(scored_paragraphs).where(condition)) or 0
