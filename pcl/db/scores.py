"""Select paragraphs to score, and store and update their scores."""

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


def count_paragraphs(connection: sa.Connection, selection: Selection) -> int:
    return _count(connection, _CONDITIONS[selection])


def count_from_other_versions(connection: sa.Connection, version: str) -> int:
    return _count(connection, _view.model_version != version)


def read_page(connection: sa.Connection, selection: Selection, after: int, size: int) -> dict[int, str]:
    """Return the texts of the next `size` selected paragraphs after the id `after`, by id."""
    return _read_texts(connection, _select_ids(selection, _view.paragraph_id > after).limit(size))


def list_next_ids(connection: sa.Connection, selection: Selection, after: int, size: int) -> list[int]:
    return list(connection.scalars(_select_ids(selection, _view.paragraph_id > after).limit(size)))


def read_ranges(connection: sa.Connection, selection: Selection, ids: Sequence[range]) -> dict[int, str]:
    """Return the texts of the selected paragraphs whose ids lie in the given ranges."""
    inside = sa.or_(*(_view.paragraph_id.between(span[0], span[-1]) for span in ids))
    return _read_texts(connection, _select_ids(selection, inside))


def list_latest_texts(connection: sa.Connection, size: int) -> list[str]:
    """Return the newest texts, sorted by digest so that any slice of them is a random sample."""
    query = sa.select(paragraphs.c.digest, paragraphs.c.text).where(paragraphs.c.superseded_at.is_(None))
    rows = connection.execute(query.order_by(paragraphs.c.id.desc()).limit(size))
    return [text for _, text in sorted(rows)]


def list_latest_scores(connection: sa.Connection, version: str, size: int) -> list[tuple[str, float]]:
    """Return the newest texts that a version scored, each with its probability, newest first."""
    scored = (_view.model_version == version, _view.probability.is_not(None))
    query = sa.select(_view.text, _view.probability).where(*scored).order_by(_view.paragraph_id.desc())
    return [(row.text, row.probability) for row in connection.execute(query.limit(size))]


def sample_texts(connection: sa.Connection, size: int) -> dict[int, str]:
    """Return a repeatable random sample of all current texts, by paragraph id."""
    query = sa.select(paragraphs.c.id, paragraphs.c.text).where(paragraphs.c.superseded_at.is_(None))
    return {row.id: row.text for row in connection.execute(query.order_by(paragraphs.c.digest).limit(size))}


def store_scores(
    connection: sa.Connection, version: str, threshold: float, by_paragraph: Mapping[int, Score]
) -> None:
    common = {"model_version": version, "threshold": threshold, "scored_at": now()}
    rows = [{"paragraph_id": key, **score.as_row(), **common} for key, score in by_paragraph.items()]
    upsert(connection, scores, rows)
    if flags := [key for key, score in by_paragraph.items() if score.flagged]:
        arrival = sa.select(paragraphs.c.ingested_at).where(paragraphs.c.id == scores.c.paragraph_id)
        update = scores.update().where(scores.c.paragraph_id == sa.bindparam("flag"))
        connection.execute(
            update.values(arrived_at=arrival.scalar_subquery()), [{"flag": key} for key in flags]
        )


def has_other_threshold(connection: sa.Connection, version: str, threshold: float) -> bool:
    """Return whether any of a version's scores was stored under a different threshold."""
    return bool(connection.scalar(sa.select(sa.exists().where(_match_other_threshold(version, threshold)))))


def apply_threshold(connection: sa.Connection, version: str, threshold: float, screen_cut: float) -> None:
    """Apply a new threshold to a version's stored scores.

    Flags below the threshold are removed. Unflagged scores that now reach it, or reach the screen's cut, are
    deleted, so that the next scoring run gives those paragraphs to the ensemble.
    """
    stale, score = _match_other_threshold(version, threshold), scores.c
    cut = sa.case((score.stage == "screen", screen_cut), else_=threshold)
    connection.execute(scores.delete().where(stale, score.flagged == sa.false(), score.probability >= cut))
    unflagged = {"flagged": False, "categories": None, "highlights": None, "quoted": None}
    connection.execute(
        scores.update().where(stale, score.flagged, score.probability < threshold).values(unflagged)
    )
    connection.execute(scores.update().where(stale).values(threshold=threshold))


def count_screened(connection: sa.Connection, version: str) -> list[int]:
    """Count a version's scores from the screen, its spot checks, and the spot checks that were flagged."""
    score = scores.c
    kinds = (score.stage == "screen", score.spot_check, sa.and_(score.spot_check, score.flagged))
    query = sa.select(*(sa.func.count().filter(kind) for kind in kinds)).join_from(scores, paragraphs)
    current = (score.model_version == version, paragraphs.c.superseded_at.is_(None))
    return list(connection.execute(query.where(*current)).one())


def _select_ids(selection: Selection, id_filter: sa.ColumnElement[bool]) -> sa.Select[int]:
    return sa.select(_view.paragraph_id).where(_CONDITIONS[selection], id_filter).order_by(_view.paragraph_id)


def _read_texts(connection: sa.Connection, ids: sa.Select[int]) -> dict[int, str]:
    return {row.paragraph_id: row.text for row in connection.execute(ids.add_columns(_view.text))}


def _match_other_threshold(version: str, threshold: float) -> sa.ColumnElement[bool]:
    return sa.and_(scores.c.model_version == version, scores.c.threshold != threshold)


def _count(connection: sa.Connection, condition: Any) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(scored_paragraphs).where(condition)) or 0
