"""A finished version on the holdout."""

from pathlib import Path

import numpy as np

from pcl.chunks import chunks
from pcl.errors import InputError
from pcl.evaluation import truth_of
from pcl.evaluation.calibration import Calibration, pooled
from pcl.evaluation.metrics import measure
from pcl.evaluation.predictions import Predictions
from pcl.formats.dpm import read_test_texts
from pcl.progress import progress
from pcl.services.labels import holdout_labels
from pcl.services.score import Model
from pcl.services.workspace import Workspace


def predict_holdout(workspace: Workspace, version: str | None = None) -> Predictions:
    labels = holdout_labels(workspace)
    if len({label.positive for label in labels}) < 2:
        raise InputError(
            "The holdout needs both patronizing and other paragraphs. Add labels with `pcl labels import`."
        )
    model = Model(workspace, version, store_tags=True)
    pages = []
    with progress(f"Evaluating {model.version}", len(labels), "paragraphs") as bar:
        for texts in chunks((label.text for label in labels), model.page_size):
            pages.append(model.ensemble.draws(model.tagging.whole_documents(texts)))
            bar.update(len(texts))
    draws, truth = np.vstack(pages), truth_of(labels)

    manifest, f1_by_size = model.manifest, []
    for size, (calibration, threshold) in enumerate(
        [*manifest.smaller, (manifest.calibration, model.threshold)], 1
    ):
        probabilities = Calibration(**calibration)(pooled(draws[:, : size * max(manifest.recipe.rounds, 1)]))
        f1_by_size.append(measure(truth, probabilities, probabilities >= threshold).f1)
    return Predictions(model.version, labels, probabilities, model.threshold, f1_by_size)


def predict_semeval_test(workspace: Workspace, path: Path, version: str | None = None) -> list[bool]:
    """A flag for each line of the task's unlabelled test file."""
    texts = read_test_texts(path)
    return [bool(score.flagged) for score in Model(workspace, version).score(texts)]
