"""Read, store and apply a version's threshold, the probability from which a paragraph is flagged.

The threshold and the editor's goal for it are stored in the database, because a version's folder never
changes.
"""

from pcl.db import registry, scores
from pcl.models.artifact.manifest import VALIDATION
from pcl.records.errors import InputError
from pcl.records.scores import Goal
from pcl.services.versions.registry import get_model_folder, read_manifest
from pcl.services.workspace import Workspace
from pcl.stats.goals import Validation


def get_threshold(workspace: Workspace, version: str) -> tuple[Goal, float]:
    """Return a version's goal and threshold: the last ones set, or else those from training."""
    with workspace.db.read() as connection:
        chosen = registry.get_threshold(connection, version)
    return chosen or (Goal(), read_manifest(workspace, version).threshold)


def get_cutoffs(
    workspace: Workspace, version: str, threshold: float | None = None
) -> tuple[float, list[float]]:
    """Return the threshold (by default the current one), and the cut of each stage of the screen."""
    if threshold is None:
        _, threshold = get_threshold(workspace, version)
    if screen := read_manifest(workspace, version).recipe.screen:
        return threshold, load_validation(workspace, version).choose_screen_cuts(threshold, screen.flags_kept)
    return threshold, []


def set_threshold(workspace: Workspace, version: str, goal: Goal, threshold: float) -> None:
    """Store a goal and its threshold. The next scoring run applies them to the stored scores."""
    with workspace.db.write() as connection:
        registry.set_threshold(connection, version, goal, threshold)


def apply_threshold(workspace: Workspace, version: str) -> None:
    """Apply a version's current threshold to its scores. Those that need rescoring become pending."""
    _, threshold = get_threshold(workspace, version)
    with workspace.db.read() as connection:
        if not scores.has_other_threshold(connection, version, threshold):
            return
    threshold, screen_cuts = get_cutoffs(workspace, version)
    with workspace.db.write() as connection:
        scores.apply_threshold(connection, version, threshold, min(screen_cuts, default=0.0))


def load_validation(workspace: Workspace, version: str) -> Validation:
    manifest = read_manifest(workspace, version)
    if VALIDATION not in manifest.checksums:
        raise InputError(
            f"Version {version} holds no validation scores, so its threshold stays at "
            f"{manifest.threshold:.3f}. A new version from `pcl train` will have them."
        )
    path = manifest.verify_file(get_model_folder(workspace, version), VALIDATION)
    return Validation.model_validate_json(path.read_bytes())
