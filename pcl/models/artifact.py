"""A model version on disk: one folder that never changes. It is written aside, then renamed into place."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pcl.evaluation.calibration import Calibration
from pcl.models.device import Device
from pcl.models.ensemble import Ensemble
from pcl.models.manifest import Manifest
from pcl.models.members import load_network


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A folder to fill, which takes the name `folder` only once it is whole."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")):
            file.chmod(
                draft.stat().st_mode & 0o666
            )  # safetensors writes files that only their owner can read
        if not folder.exists():  # another process may have finished the same member
            shutil.move(draft, folder)


def load_ensemble(folder: Path, device: Device) -> Ensemble:
    manifest = Manifest.read(folder)
    manifest.verify(folder)
    return Ensemble(
        networks=[load_network(folder / member, device) for member in manifest.members],
        rounds=manifest.recipe.rounds,
        calibration=Calibration(**manifest.calibration),
        threshold=manifest.threshold,
        device=device,
    )
