"""An editor's goal for a version, and the threshold that meets it. The version's folder never changes."""

import logging
from dataclasses import dataclass

from pcl.db import registry, scores, volume
from pcl.models.artifact.manifest import VALIDATION
from pcl.records.errors import InputError
from pcl.records.scores import Goal
from pcl.services.versions.registry import manifest_of, model_folder
from pcl.services.workspace import Workspace
from pcl.stats.goals import Validation
from pcl.stats.rates import Rate

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outlook:
    """What to expect of a threshold: on validation labels, and on recent news if any is scored."""

    version: str
    goal: Goal
    threshold: float
    precision: Rate
    recall: Rate
    flags_a_day: float | None


def current(workspace: Workspace, version: str) -> tuple[Goal, float]:
    with workspace.db.read() as connection:
        chosen = registry.threshold(connection, version)
    return chosen or (Goal(), manifest_of(workspace, version).threshold)


def cuts_of(workspace: Workspace, version: str, threshold: float | None = None) -> tuple[float, float]:
    """The threshold, which is the one in force unless given, and the screen's cut that goes with it."""
    if threshold is None:
        _, threshold = current(workspace, version)
    if screen := manifest_of(workspace, version).recipe.screen:
        return threshold, _validation(workspace, version).screen_cut(threshold, screen.flags_kept)
    return threshold, 0.0


def outlook(workspace: Workspace, goal: Goal | None = None, version: str | None = None) -> Outlook:
    """For a goal, or else for the one in force. Changes nothing."""
    version = manifest_of(workspace, version).version
    validation = _validation(workspace, version)
    goal, threshold = (
        (goal, _threshold_for(workspace, version, goal)) if goal else current(workspace, version)
    )
    with workspace.db.read() as connection:
        recent = volume.recent(connection, version)
        flags_a_day = recent and volume.reaching(connection, recent, threshold) / recent.days
    return Outlook(
        version, goal, threshold, validation.precision(threshold), validation.recall(threshold), flags_a_day
    )


def adopt(workspace: Workspace, chosen: Outlook) -> None:
    """The next scoring brings the stored scores into line."""
    with workspace.db.write() as connection:
        registry.set_threshold(connection, chosen.version, chosen.goal, chosen.threshold)


def inherited(workspace: Workspace, old: str, new: str) -> tuple[Goal, float] | None:
    """A new champion takes over the editor's goal, unless it was once given one of its own."""
    with workspace.db.read() as connection:
        chosen, own = registry.threshold(connection, old), registry.threshold(connection, new)
    if own or not chosen or (goal := chosen[0]) == Goal():
        return None
    if goal.kind == "flags-a-day":  # it has scored no news yet, but its probabilities mean the same
        return chosen
    try:
        return goal, _threshold_for(workspace, new, goal)
    except InputError as error:
        log.warning(
            "The goal, %s, does not carry over to %s, which aims at the best F1. %s", goal, new, error
        )
        return None


def apply_threshold(workspace: Workspace, version: str) -> None:
    """To the version's scores that another one decided. Those that need the model again become pending."""
    _, threshold = current(workspace, version)
    with workspace.db.read() as connection:
        if not scores.any_decided_otherwise(connection, version, threshold):
            return
    threshold, screen_cut = cuts_of(workspace, version)
    with workspace.db.write() as connection:
        scores.decide_again(connection, version, threshold, screen_cut)


def _threshold_for(workspace: Workspace, version: str, goal: Goal) -> float:
    if goal.kind == "best-f1":
        return manifest_of(workspace, version).threshold
    if goal.kind != "flags-a-day":
        return _validation(workspace, version).threshold_for(goal.kind, goal.value)
    with workspace.db.read() as connection:
        if (recent := volume.recent(connection, version)) is None:
            raise InputError(
                "Flags a day are counted on news that this model has scored, and there is none. "
                "Run `pcl score --rescore` first."
            )
        if (cut := volume.cut_after(connection, recent, max(1, round(goal.value * recent.days)))) is None:
            daily = recent.paragraphs / recent.days
            raise InputError(f"No threshold gives {goal}: there are only {daily:,.0f} paragraphs a day.")
    return cut


def _validation(workspace: Workspace, version: str) -> Validation:
    manifest = manifest_of(workspace, version)
    if VALIDATION not in manifest.checksums:
        raise InputError(
            f"Version {version} holds no validation scores, so its threshold stays at "
            f"{manifest.threshold:.3f}. A new version from `pcl train` will have them."
        )
    return Validation.model_validate_json(
        manifest.verified(model_folder(workspace, version), VALIDATION).read_bytes()
    )
