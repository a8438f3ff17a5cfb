"""Estimate how many of 100 paragraphs with a given score this desk would confirm."""

from functools import lru_cache
from typing import NamedTuple

from pcl.db.review import audit, evidence
from pcl.services.versions.evidence import fit_confirmation_curve
from pcl.services.workspace import Workspace
from pcl.stats.confirmation import ENOUGH_DECISIONS, ConfirmationCurve
from pcl.stats.rates import Share


class Chance(NamedTuple):
    """The share that the desk would confirm, and how many of its decisions that rests on."""

    share: Share
    decisions: int

    @property
    def has_enough_decisions(self) -> bool:
        return self.decisions >= ENOUGH_DECISIONS


def estimate_chance(workspace: Workspace, paragraph_id: int) -> Chance | None:
    """Return the chance of a confirmation at a paragraph's score, or None if it has no score."""
    with workspace.db.read() as connection:
        score = audit.get_score(connection, paragraph_id)
        changes = (evidence.get_last_entry_id(connection), score and score.scored_at)
    if score is None or score.probability is None:
        return None
    curve = _fit_curve(workspace, score.model_version, changes)
    return Chance(curve.estimate_chance(score.probability), len(curve.decided))


@lru_cache(maxsize=8)
def _fit_curve(workspace: Workspace, version: str, _changes: object) -> ConfirmationCurve:
    """Return the version's curve. `_changes` only keys the cache, so that new decisions and scores count."""
    return fit_confirmation_curve(workspace, version)
