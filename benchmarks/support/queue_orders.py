"""Measure a review queue's order by the F1 after moderators have corrected the first items."""

import numpy as np

from pcl.evaluation.metrics import compute_f1
from pcl.stats.arrays import Bools, Floats

_SHUFFLES = 50


def f1_after_review(truth: Bools, flags: Bools, priority: Floats | None, share: float) -> float:
    """Return the F1 after correcting the `share` of texts with the highest priority.

    With no `priority`, return the mean over random orders.
    """
    if priority is None:
        shuffles = np.random.default_rng(0).random((_SHUFFLES, len(truth)))
        return float(np.mean([f1_after_review(truth, flags, order, share) for order in shuffles]))
    reviewed = np.argsort(-priority, kind="stable")[: round(share * len(truth))]
    corrected = flags.copy()
    corrected[reviewed] = truth[reviewed]
    return compute_f1(truth, corrected)
