"""Decide whether a scheduled retraining should run."""

from pcl.config.recipes.schema import Recipe
from pcl.evaluation.gate import enough_labels
from pcl.models.artifact.manifest import Manifest
from pcl.services.labels.datasets import holdout_labels, training_labels
from pcl.services.training.resume import is_unfinished
from pcl.services.versions.registry import champion, list_versions, model_folder
from pcl.services.workspace import Workspace
from pcl.stats.arrays import truth_of


def find_reason_to_skip(workspace: Workspace, recipe: Recipe) -> str | None:
    """Return why retraining should be skipped, or None if it should run. An unfinished job always runs."""
    if is_unfinished(workspace, recipe):
        return None
    new, needed = count_new_labels(workspace), workspace.settings.retraining.min_new_labels
    if new < needed:
        return f"{new:,} training labels are new since the last version, and it takes {needed:,}"
    if champion(workspace) and not (check := enough_labels(truth_of(holdout_labels(workspace)))).passed:
        return check.finding
    return None


def count_new_labels(workspace: Workspace) -> int:
    """Count the training labels added or regraded since the newest version, champion or not."""
    known: set[str] = set()
    if versions := list_versions(workspace):
        folder = model_folder(workspace, versions[-1]["version"])
        listing = Manifest.read(folder).verified(folder, "labels.txt").read_text(encoding="utf-8")
        known = {line.rpartition(" ")[0] for line in listing.splitlines()}
    return sum(f"{label.key} {label.grade}" not in known for label in training_labels(workspace, "labels"))
