"""Fit the adapters' calibration, threshold and cuts on the tuning half of the real news.

`python -m bundle.calibrate REAL_NEWS FOLDER VERSION` writes the manifest and validation scores beside the
adapters in FOLDER.
"""

import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from bundle.corpus import read_real_news
from bundle.train import RECIPE
from pcl.models.artifact import manifest
from pcl.models.artifact.expand import expand_adapter
from pcl.models.artifact.network import SavedNetwork
from pcl.models.device import Device
from pcl.records.labels import Label
from pcl.records.tags import Document
from pcl.services.training.distil import measure_screen
from pcl.services.training.plan import Plan
from pcl.services.training.write_version import Trained, write_version


def score_member(folder: Path, labels: list[Label]) -> Trained:
    network, device = SavedNetwork(folder), Device.choose("cpu")
    logits = network.predict([Document(label.text) for label in labels], RECIPE.rounds, device)
    return Trained(network.options, folder, labels, logits)


def main(real_news: str, folder: Path, version: str) -> None:
    labels, adapters = read_real_news(Path(real_news), tuning=True), sorted(folder.glob("*.safetensors"))
    plan = Plan(recipe=RECIPE, labels=labels, folds=[list(range(len(labels)))], taggers={})
    with TemporaryDirectory() as scratch:
        for adapter in adapters:
            expand_adapter(adapter, Path(scratch, adapter.stem))
        shutil.copy(folder / manifest.WORD_FILTER, scratch)
        members = [score_member(Path(scratch, adapter.stem), labels) for adapter in adapters[:-1]]
        documents = [Document(label.text) for label in labels]
        screen = measure_screen(Path(scratch, manifest.SCREEN), members, documents, Device.choose("cpu"))
        (draft := Path(scratch, version)).mkdir()
        write_version(draft, datetime.now(UTC), plan, members, screen)
        shutil.copyfile(draft / manifest.VALIDATION, folder / manifest.VALIDATION)
        fitted = manifest.Manifest.read(draft)
    (folder / "labels.txt").touch()  # it lists the user's labels that a version learnt from: none
    shipped = {
        manifest.VALIDATION,
        manifest.WORD_FILTER,
        "labels.txt",
        *(adapter.name for adapter in adapters),
    }
    checksums = {name: each for name, each in manifest.compute_checksums(folder).items() if name in shipped}
    fitted = fitted.model_copy(update={"checksums": checksums})
    (folder / manifest.FILE).write_text(fitted.model_dump_json(indent=2) + "\n", encoding="utf-8")
    print(fitted.validation)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
