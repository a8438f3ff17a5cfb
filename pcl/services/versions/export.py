"""A version's best member, for use without pcl."""

from pathlib import Path

from pcl.config.recipes.schema import Roberta
from pcl.models.artifact.export import save_classifier
from pcl.models.artifact.storage import staged
from pcl.models.device import Device
from pcl.models.members import load_network
from pcl.records.errors import InputError, ModelError
from pcl.services.versions.registry import manifest_of, model_folder
from pcl.services.workspace import Workspace
from pcl.stats.calibration import Calibration


def export_model(workspace: Workspace, version: str | None, target: Path) -> float:
    """Returns the threshold that goes with it."""
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise InputError(f"{target} is in the way. Name a new folder, or an empty one.")
    manifest = manifest_of(workspace, version)
    manifest.verify(folder := model_folder(workspace, manifest.version))
    for rank, name in enumerate(manifest.members):
        network = load_network(folder / name, Device.choose("cpu").exact())
        if isinstance(network.options, Roberta) and not network.options.knowledge:
            whole = (manifest.calibration, manifest.threshold)
            fitted, threshold = manifest.smaller[0] if manifest.smaller and rank == 0 else whole
            if target.exists():
                target.rmdir()
            with staged(target) as draft:
                save_classifier(network, Calibration(**fitted), threshold, draft)
            return threshold
    raise ModelError(
        f"Version {manifest.version} has no member that transformers can load: "
        "that takes the family `roberta`, without `knowledge`."
    )
