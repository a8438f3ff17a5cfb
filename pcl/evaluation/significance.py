"""Test whether a difference between two models is statistically significant."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import wilcoxon
from sklearn.metrics import average_precision_score

from pcl.stats.arrays import Bools, Floats

_RESAMPLES = 500


def bootstrap_win_rate(truth: Bools, challenger: Floats, champion: Floats) -> float:
    """Return the share of paired bootstrap resamples where the challenger's average precision is higher."""
    rng = np.random.default_rng(0)
    classes = (np.flatnonzero(truth), np.flatnonzero(~truth))
    wins = 0
    for _ in range(_RESAMPLES):
        rows = np.concatenate([rng.choice(members, len(members)) for members in classes])
        challenger_score = average_precision_score(truth[rows], challenger[rows])
        wins += bool(challenger_score > average_precision_score(truth[rows], champion[rows]))
    return wins / _RESAMPLES


def compute_wilcoxon_p(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Return the two-sided p value of Wilcoxon's signed-rank test, or None with fewer than two pairs."""
    if len(first) < 2:
        return None
    return 1.0 if list(first) == list(second) else float(wilcoxon(first, second).pvalue)
