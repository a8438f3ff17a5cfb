"""Whether a difference between two models is more than chance."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import wilcoxon
from sklearn.metrics import average_precision_score

from pcl.stats.arrays import Bools, Floats

_RESAMPLES = 500


def share_of_wins(truth: Bools, challenger: Floats, champion: Floats) -> float:
    """A paired bootstrap: how often the challenger has the higher average precision."""
    rng = np.random.default_rng(0)
    classes = (np.flatnonzero(truth), np.flatnonzero(~truth))
    wins = 0
    for _ in range(_RESAMPLES):
        rows = np.concatenate([rng.choice(members, len(members)) for members in classes])
        ours, theirs = (average_precision_score(truth[rows], each[rows]) for each in (challenger, champion))
        wins += bool(ours > theirs)
    return wins / _RESAMPLES


def wilcoxon_p(first: Sequence[float], second: Sequence[float]) -> float | None:
    """The two-sided signed-rank test on pairs. None where there are too few to test."""
    if len(first) < 2:
        return None
    return 1.0 if list(first) == list(second) else float(wilcoxon(first, second).pvalue)
