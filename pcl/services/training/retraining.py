"""Decide whether a scheduled retraining should run."""

from pcl.config.recipes.schema import Recipe
from pcl.evaluation.gate import check_enough_labels
from pcl.models.artifact.manifest import Manifest
from pcl.services.labels.datasets import load_holdout_labels, load_training_labels
from pcl.services.training.resume import is_unfinished
from pcl.services.versions.registry import get_champion, get_model_folder, list_versions
from pcl.services.workspace import Workspace
from pcl.stats.arrays import get_truth


def find_reason_to_skip(workspace: Workspace, recipe: Recipe) -> str | None:
    """Return why retraining should be skipped, or None if it should run. An unfinished job always runs."""
    if is_unfinished(workspace, recipe):
        return None
    new, needed = count_new_labels(workspace), workspace.settings.retraining.min_new_labels
    if new < needed:
        return f"{new:,} training labels are new since the last version, and it takes {needed:,}"
    if (
        get_champion(workspace)
        and not (check := check_enough_labels(get_truth(load_holdout_labels(workspace)))).passed
    ):
        return check.finding
    return None


def count_new_labels(workspace: Workspace) -> int:
    """Count the training labels added or regraded since the newest version, champion or not."""
    known: set[str] = set()
    if versions := list_versions(workspace):
        folder = get_model_folder(workspace, versions[-1]["version"])
        listing = Manifest.read(folder).verify_file(folder, "labels.txt").read_text(encoding="utf-8")
        known = {line.rpartition(" ")[0] for line in listing.splitlines()}
    return sum(
        f"{label.key} {label.grade}" not in known for label in load_training_labels(workspace, "labels")
    )
