"""Choose the unlabelled paragraphs to label next: those that a model trained on the labels is least sure of.

`python -m bundle.select_hard OPEN_TEXT COUNT` prints their hashes.
"""

import sys
from pathlib import Path

import numpy as np

from bundle import corpus
from pcl.config.recipes.schema import Roberta
from pcl.models.device import Device
from pcl.models.training.loop import train_network
from pcl.models.training.targets import Examples
from pcl.records.tags import Document

OPTIONS = Roberta(
    labels="hard", negatives_per_positive=2, epochs=2, batch_size=48, schedule="linear", warmup=0.1
)


def main(folder: str, count: str) -> None:
    open_text, device = corpus.read_open_text(Path(folder)), Device.choose()
    labels = corpus.read_training_labels(open_text)
    examples = Examples(labels, [Document(label.text) for label in labels])
    network = train_network(OPTIONS, examples, examples, "average-precision", device)
    hashes = sorted(open_text.keys() - {label.key for label in labels})
    logits = network.predict([Document(open_text[key]) for key in hashes], 0, device).plain
    print(*(hashes[row] for row in np.argsort(abs(logits))[: int(count)]), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
