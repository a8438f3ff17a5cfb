"""Choose the unlabelled paragraphs to label next: those that the model is least sure of.

`python -m bundle.select_hard OPEN_TEXT VERSION_FOLDER COUNT` prints their hashes. VERSION_FOLDER is the
installed bundled model, under `models` in a home.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.special import expit

from bundle import corpus
from bundle.batches import MOST_CHARACTERS
from pcl.models.artifact.network import SavedNetwork
from pcl.models.device import Device
from pcl.records.tags import Document
from pcl.stats.arrays import Floats


def predict(folder: Path, texts: list[str]) -> Floats:
    return np.asarray(expit(SavedNetwork(folder).skim(list(map(Document, texts)), Device.choose()).plain))


def select_hard(texts: list[str], version: Path, count: int) -> list[int]:
    """Return the rows whose probability is nearest one half. The small member makes a shortlist first."""
    by_small = predict(version / "3-roberta", texts)
    shortlist = np.argsort(-by_small)[: 3 * count]
    by_member = predict(version / "2-roberta", [texts[row] for row in shortlist])
    distances = abs((by_small[shortlist] + by_member) / 2 - 0.5)
    return [int(row) for row in shortlist[np.argsort(distances)[:count]]]


def main(folder: str, version: str, count: str) -> None:
    open_text = corpus.read_open_text(Path(folder))
    labelled = {label.key for label in corpus.read_open_text_labels(open_text)}
    hashes = sorted(key for key in open_text.keys() - labelled if len(open_text[key]) < MOST_CHARACTERS)
    for row in select_hard([open_text[key] for key in hashes], Path(version), int(count)):
        print(hashes[row])


if __name__ == "__main__":
    main(*sys.argv[1:])
