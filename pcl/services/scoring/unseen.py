"""Score news as a version would if it had learnt from none of it."""

from collections.abc import Sequence

import numpy as np

from pcl.services.scoring.model import Model
from pcl.services.versions.learnt import read_learnt
from pcl.services.workspace import Workspace
from pcl.stats.arrays import Floats
from pcl.stats.population import Population
from pcl.text.words import fingerprint


def score_as_unseen(
    workspace: Workspace, model: Model, texts: Sequence[str], weights: Floats | float = 1.0
) -> Population:
    """Return the model's probabilities for a sample of news, in which each text has the given weight.

    A text that the model has learnt from gets its cross-validated probability. If there is none, it is left
    out, and the other decided texts are weighted up.
    """
    learnt, fingerprints = read_learnt(workspace, model.version), [fingerprint(text) for text in texts]
    known = dict(zip(texts, map(learnt.cross_validated.get, fingerprints), strict=True))
    unseen = [text for text, probability in known.items() if probability is None and text not in learnt]
    known |= {text: score.probability for text, score in zip(unseen, model.score(unseen), strict=True)}
    probabilities = np.array([known[text] for text in texts], dtype=float)  # NaN for a text without one
    usable = ~np.isnan(probabilities)
    return Population(probabilities[usable], (weights * np.array(learnt.weigh(fingerprints)))[usable])
