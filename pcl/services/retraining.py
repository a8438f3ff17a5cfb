"""Whether a scheduled retraining is worth its cost."""

from pcl.evaluation import truth_of
from pcl.evaluation.gate import enough_labels
from pcl.models.manifest import Manifest
from pcl.recipes.schema import Recipe
from pcl.services.job import is_unfinished
from pcl.services.labels import holdout_labels, training_labels
from pcl.services.registry import champion, list_versions, model_folder
from pcl.services.workspace import Workspace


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
