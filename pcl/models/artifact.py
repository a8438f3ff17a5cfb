"""A model version on disk: one folder that never changes. It is written aside, then renamed into place."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pcl.evaluation.calibration import Calibration
from pcl.evaluation.reasons import Reasons
from pcl.models.device import Device
from pcl.models.ensemble import Ensemble
from pcl.models.manifest import SCREEN, Manifest
from pcl.models.members import load_network
from pcl.models.screen import Screen


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A folder to fill, which takes the name `folder` only once it is whole."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")):  # safetensors lets only the owner read its files
            file.chmod(draft.stat().st_mode & 0o666)
        if not folder.exists():  # another process may have finished the same member
            shutil.move(draft, folder)


def load_ensemble(folder: Path, device: Device, threshold: float | None = None) -> Ensemble:
    """With the version's own threshold, unless another is given."""
    manifest = Manifest.read(folder)
    manifest.verify(folder)
    categories = {name: (Calibration(**fitted), cut) for name, (fitted, cut) in manifest.categories.items()}
    return Ensemble(
        networks=[load_network(folder / member, device) for member in manifest.members],
        rounds=manifest.recipe.rounds,
        calibration=Calibration(**manifest.calibration),
        threshold=manifest.threshold if threshold is None else threshold,
        device=device,
        reasons=Reasons(categories, manifest.word_cut),
    )


def load_screen(folder: Path, device: Device, cut: float) -> Screen | None:
    if (calibration := Manifest.read(folder).screen_calibration) is None:
        return None
    return Screen(load_network(folder / SCREEN, device), Calibration(**calibration), cut, device)
