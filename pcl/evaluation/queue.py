"""What a moderator's time buys: F1 once the first decisions of a queue have been put right."""

import numpy as np

from pcl.evaluation.metrics import f1_of
from pcl.stats.arrays import Bools, Floats

_SHUFFLES = 50


def f1_after_review(truth: Bools, flags: Bools, priority: Floats | None, share: float) -> float:
    """The highest priority is reviewed first. Without one, this is the mean over random orders."""
    if priority is None:
        shuffles = np.random.default_rng(0).random((_SHUFFLES, len(truth)))
        return float(np.mean([f1_after_review(truth, flags, each, share) for each in shuffles]))
    reviewed = np.argsort(-priority, kind="stable")[: round(share * len(truth))]
    corrected = flags.copy()
    corrected[reviewed] = truth[reviewed]
    return f1_of(truth, corrected)
