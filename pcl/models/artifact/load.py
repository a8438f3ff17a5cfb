"""Load a model version from its folder."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pcl.models.artifact.manifest import ADJUSTMENT, SCREEN, WORD_FILTER, Manifest
from pcl.models.artifact.network import SavedNetwork
from pcl.models.cascade import Screen, Stage
from pcl.models.device import Device
from pcl.models.ensemble import Ensemble
from pcl.stats.adjustment import Adjustment
from pcl.stats.calibration import Calibration
from pcl.stats.reasons import Reasons
from pcl.stats.word_filter import WordFilter


def load_ensemble(folder: Path, device: Device, threshold: float | None = None) -> Ensemble:
    """Return the version's ensemble. Each member is verified and loaded when it is first used.

    `threshold` overrides the version's own.
    """
    manifest = Manifest.read(folder)
    manifest.verify(folder, lambda path: "/" not in path)
    return Ensemble(
        networks=[_open_network(manifest, folder, member) for member in manifest.members],
        rounds=manifest.recipe.rounds,
        calibration=Calibration(**manifest.calibration),
        threshold=manifest.threshold if threshold is None else threshold,
        device=device,
        reasons=read_reasons(manifest),
        adjustment=Adjustment.load(folder / ADJUSTMENT) if manifest.base else None,
    )


def load_screen(folder: Path, cuts: Sequence[float]) -> Screen | None:
    """Return the version's screen (see `pcl.models.cascade`), with a cut for each stage, or None."""
    manifest = Manifest.read(folder)
    fitted = [each for each in (manifest.screen_calibration, manifest.recheck_calibration) if each]
    if not fitted:
        return None
    first, *rest = (Stage(Calibration(**each), cut) for each, cut in zip(fitted, cuts, strict=True))
    base_folder, word_filter = manifest.locate_networks(folder), None
    if WORD_FILTER in (base := Manifest.read(base_folder)).checksums:
        word_filter = WordFilter.load(base.verify_file(base_folder, WORD_FILTER))
    return Screen(_open_network(manifest, folder, SCREEN), word_filter, first, rest[0] if rest else None)


def read_reasons(manifest: Manifest) -> Reasons:
    categories = {name: (Calibration(**fitted), cut) for name, (fitted, cut) in manifest.categories.items()}
    return Reasons(categories, manifest.word_cut)


def _open_network(manifest: Manifest, folder: Path, name: str) -> SavedNetwork:
    verify = partial(manifest.verify, folder, lambda path: path.startswith(f"{name}/"))
    return SavedNetwork(manifest.locate_networks(folder) / name, verify)
