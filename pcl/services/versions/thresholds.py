"""Turn an editor's goal, such as a minimum precision, into a version's threshold.

The goal and the threshold are stored in the database, because a version's folder never changes.
"""

import logging
from dataclasses import dataclass

from pcl.db import registry, scores, volume
from pcl.models.artifact.manifest import VALIDATION
from pcl.records.errors import InputError
from pcl.records.scores import Goal
from pcl.services.versions.registry import get_model_folder, read_manifest
from pcl.services.workspace import Workspace
from pcl.stats.goals import Validation
from pcl.stats.rates import Rate

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outlook:
    """A threshold's expected precision and recall on validation labels, and its volume on recent news."""

    version: str
    goal: Goal
    threshold: float
    precision: Rate
    recall: Rate
    flags_a_day: float | None


def get_threshold(workspace: Workspace, version: str) -> tuple[Goal, float]:
    """Return a version's goal and threshold: the last ones set, or else those from training."""
    with workspace.db.read() as connection:
        chosen = registry.get_threshold(connection, version)
    return chosen or (Goal(), read_manifest(workspace, version).threshold)


def get_cutoffs(workspace: Workspace, version: str, threshold: float | None = None) -> tuple[float, float]:
    """Return the threshold (by default the current one) and the cut below which the screen clears a text."""
    if threshold is None:
        _, threshold = get_threshold(workspace, version)
    if screen := read_manifest(workspace, version).recipe.screen:
        return threshold, _load_validation(workspace, version).choose_screen_cut(threshold, screen.flags_kept)
    return threshold, 0.0


def estimate_outlook(workspace: Workspace, goal: Goal | None = None, version: str | None = None) -> Outlook:
    """Return what to expect of a goal, by default the current one, without changing anything."""
    version = read_manifest(workspace, version).version
    validation = _load_validation(workspace, version)
    if goal:
        threshold = _find_threshold(workspace, version, goal)
    else:
        goal, threshold = get_threshold(workspace, version)
    with workspace.db.read() as connection:
        recent = volume.find_recent_news(connection, version)
        flags_a_day = recent and volume.count_flags(connection, recent, threshold) / recent.days
    return Outlook(
        version, goal, threshold, validation.precision(threshold), validation.recall(threshold), flags_a_day
    )


def set_threshold(workspace: Workspace, chosen: Outlook) -> None:
    """Store a goal and its threshold. The next scoring run applies them to the stored scores."""
    with workspace.db.write() as connection:
        registry.set_threshold(connection, chosen.version, chosen.goal, chosen.threshold)


def inherit_threshold(workspace: Workspace, old: str, new: str) -> tuple[Goal, float] | None:
    """Return the goal and threshold that a new champion inherits from the old one.

    Return None if the new one has its own goal, the old one has only the default, or the goal can't be met.
    """
    with workspace.db.read() as connection:
        chosen, own = registry.get_threshold(connection, old), registry.get_threshold(connection, new)
    if own or not chosen or (goal := chosen[0]) == Goal():
        return None
    if goal.kind == "flags-a-day":  # it has scored no news yet, but both models are calibrated
        return chosen
    try:
        return goal, _find_threshold(workspace, new, goal)
    except InputError as error:
        log.warning(
            "The goal, %s, does not carry over to %s, which aims at the best F1. %s", goal, new, error
        )
        return None


def apply_threshold(workspace: Workspace, version: str) -> None:
    """Apply a version's current threshold to its scores. Those that need rescoring become pending."""
    _, threshold = get_threshold(workspace, version)
    with workspace.db.read() as connection:
        if not scores.has_other_threshold(connection, version, threshold):
            return
    threshold, screen_cut = get_cutoffs(workspace, version)
    with workspace.db.write() as connection:
        scores.apply_threshold(connection, version, threshold, screen_cut)


def _find_threshold(workspace: Workspace, version: str, goal: Goal) -> float:
    if goal.kind == "best-f1":
        return read_manifest(workspace, version).threshold
    if goal.kind != "flags-a-day":
        return _load_validation(workspace, version).choose_threshold(goal.kind, goal.value)
    with workspace.db.read() as connection:
        if (recent := volume.find_recent_news(connection, version)) is None:
            raise InputError(
                "Flags a day are counted on news that this model has scored, and there is none. "
                "Run `pcl score --rescore` first."
            )
        cut = volume.find_threshold(connection, recent, max(1, round(goal.value * recent.days)))
        if cut is None:
            daily = recent.paragraphs / recent.days
            raise InputError(f"No threshold gives {goal}: there are only {daily:,.0f} paragraphs a day.")
    return cut


def _load_validation(workspace: Workspace, version: str) -> Validation:
    manifest = read_manifest(workspace, version)
    if VALIDATION not in manifest.checksums:
        raise InputError(
            f"Version {version} holds no validation scores, so its threshold stays at "
            f"{manifest.threshold:.3f}. A new version from `pcl train` will have them."
        )
    path = manifest.verify_file(get_model_folder(workspace, version), VALIDATION)
    return Validation.model_validate_json(path.read_bytes())
