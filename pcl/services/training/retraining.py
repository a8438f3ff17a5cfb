"""Whether a scheduled retraining is worth its cost."""

from pcl.config.recipes.schema import Recipe
from pcl.evaluation.gate import enough_labels
from pcl.models.artifact.manifest import Manifest
from pcl.services.labels.datasets import holdout_labels, training_labels
from pcl.services.training.resume import is_unfinished
from pcl.services.versions.registry import champion, list_versions, model_folder
from pcl.services.workspace import Workspace
from pcl.stats.arrays import truth_of


def reason_to_skip(workspace: Workspace, recipe: Recipe) -> str | None:
    if is_unfinished(workspace, recipe):
        return None
    new, needed = new_labels(workspace), workspace.settings.retraining.min_new_labels
    if new < needed:
        return f"{new:,} training labels are new since the last version, and it takes {needed:,}"
    if champion(workspace) and not (check := enough_labels(truth_of(holdout_labels(workspace)))).passed:
        return check.finding
    return None


def new_labels(workspace: Workspace) -> int:
    """Those that the newest version lacked or had otherwise, whether or not it became champion."""
    known: set[str] = set()
    if versions := list_versions(workspace):
        folder = model_folder(workspace, versions[-1]["version"])
        listing = Manifest.read(folder).verified(folder, "labels.txt").read_text(encoding="utf-8")
        known = {line.rpartition(" ")[0] for line in listing.splitlines()}
    return sum(f"{label.key} {label.grade}" not in known for label in training_labels(workspace, "labels"))
