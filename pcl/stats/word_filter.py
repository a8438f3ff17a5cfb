"""The word filter: a linear model on a passage's tokens, which spares the screen the plainest passages."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from pcl.stats.arrays import ArrayFields, Bools, Floats

_SUSPECTS_LOST = 0.005
_MIN_SUSPECTS = 400  # with fewer, the cut would rest on one or two passages
_CAP_QUANTILE = 0.9  # higher logits are capped, so that the fit is spent on telling the low ones apart
_PENALTY = 3.0


@dataclass(frozen=True, eq=False)
class WordFilter(ArrayFields):
    """Estimates the screen's logit. The screen's network reads a passage only if that reaches `cut`."""

    weights: Floats  # by token id
    intercept: float
    cut: float

    @classmethod
    def fit(
        cls, passages: Sequence[Sequence[int]], vocabulary: int, logits: Floats, suspects: Bools
    ) -> Self | None:
        """Fit a ridge regression to the logits, and a cut that keeps nearly all the `suspects`.

        Return None if there are too few of those to choose the cut.
        """
        from sklearn.linear_model import Ridge  # slow to import
        from sklearn.model_selection import cross_val_predict

        if suspects.sum() < _MIN_SUSPECTS:
            return None
        marks = _mark_tokens(passages, vocabulary)
        targets = np.minimum(logits, np.quantile(logits, _CAP_QUANTILE))
        held_out = cross_val_predict(model := Ridge(_PENALTY), marks, targets)
        model.fit(marks, targets)
        return cls(
            model.coef_, float(model.intercept_), float(np.quantile(held_out[suspects], _SUSPECTS_LOST))
        )

    def estimate(self, passages: Sequence[Sequence[int]]) -> Floats:
        """Return a logit for each passage, given as token ids."""
        return np.asarray(_mark_tokens(passages, len(self.weights)) @ self.weights + self.intercept)


def _mark_tokens(passages: Sequence[Sequence[int]], vocabulary: int) -> Any:
    """Return a sparse matrix, [passages, vocabulary], of distinct tokens. Each row has length 1."""
    distinct = [sorted(set(ids)) for ids in passages]
    counts = np.array(list(map(len, distinct)))
    columns, starts = np.fromiter(chain(*distinct), np.int32), np.cumsum([0, *counts], dtype=np.int32)
    return csr_array((np.repeat(counts**-0.5, counts), columns, starts), (len(distinct), vocabulary))
