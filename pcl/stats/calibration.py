"""Turn a model's raw logits into calibrated probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp, ndtr

from pcl.stats.arrays import Bools, Floats

_NORMAL_SCORES = np.linspace(-3, 3, 13)


def pool_draws(draws: Floats) -> Floats:
    """Average the draws as probabilities, and return the logit of the mean: [texts, draws] to [texts]."""
    return np.asarray(logsumexp(log_expit(draws), axis=1) - logsumexp(log_expit(-draws), axis=1))


@dataclass(frozen=True)
class Calibration:
    """Platt scaling plus a rising piecewise-linear term, which has the value `lifts[i]` at `knots[i]`.

    A fine-tuned network gives most clean texts almost the same low logit, so their rank says more than their
    value. Platt scaling alone would give them all one probability, too high for most.
    """

    slope: float
    intercept: float
    knots: Sequence[float] = (0.0,)
    lifts: Sequence[float] = (0.0,)

    @classmethod
    def fit(cls, logits: Floats, truth: Bools) -> Self:
        """Fit a logistic regression on the logit and on the normal score of its rank.

        Platt's smoothed targets keep the weights finite on separable data, and the bounds preserve the
        ranking.
        """
        targets = np.where(truth, 1 - 1 / (truth.sum() + 2), 1 / ((~truth).sum() + 2))
        knots, firsts = np.unique(np.quantile(logits, ndtr(_NORMAL_SCORES)), return_index=True)
        heights = _NORMAL_SCORES[firsts]
        features = np.column_stack([logits, np.ones_like(logits), np.interp(logits, knots, heights)])

        def loss(weights: Floats) -> float:
            scaled = features @ weights
            return float(-np.mean(targets * log_expit(scaled) + (1 - targets) * log_expit(-scaled)))

        bounds = [(0.01, None), (None, None), (0, None)]
        fitted = minimize(loss, np.array([1.0, 0.0, 0.0]), bounds=bounds, tol=1e-12)
        slope, intercept, lift = fitted.x.tolist()
        return cls(slope, intercept, knots.tolist(), (lift * heights).tolist())

    def __call__(self, logits: Floats) -> Floats:
        lift = np.interp(logits, self.knots, self.lifts)
        return np.asarray(expit(self.slope * logits + self.intercept + lift))
