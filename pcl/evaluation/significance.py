"""Whether a difference between two models is more than chance."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import binomtest, wilcoxon
from sklearn.metrics import average_precision_score

from pcl.evaluation import Bools, Floats

_RESAMPLES = 500


class Rate(NamedTuple):
    """So many out of so many."""

    hits: int
    total: int

    @classmethod
    def of(cls, outcomes: Bools) -> Self:
        return cls(int(outcomes.sum()), len(outcomes))

    @property
    def value(self) -> float | None:
        return self.hits / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        if not self.total:
            return 0.0, 1.0
        low, high = binomtest(self.hits, self.total).proportion_ci(method="wilson")
        return float(low), float(high)

    def __str__(self) -> str:
        return (
            "unknown"
            if self.value is None
            else "{:.2f} ({:.2f} to {:.2f})".format(self.value, *self.interval)
        )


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
