"""From a model's raw logits to a calibrated probability and its uncertainty."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp

from pcl.evaluation import Bools, Floats


def pooled(draws: Floats) -> Floats:
    """The logit of the unweighted mean probability: [texts, draws] to [texts]."""
    return np.asarray(logsumexp(log_expit(draws), axis=1) - logsumexp(log_expit(-draws), axis=1))


@dataclass(frozen=True)
class Calibration:
    """Platt scaling."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, logits: Floats, truth: Bools) -> Self:
        """Platt's smoothed targets keep the slope finite on separable data; the bound keeps the ranking."""
        targets = np.where(truth, 1 - 1 / (truth.sum() + 2), 1 / ((~truth).sum() + 2))

        def loss(parameters: Floats) -> float:
            scaled = parameters[0] * logits + parameters[1]
            return float(-np.mean(targets * log_expit(scaled) + (1 - targets) * log_expit(-scaled)))

        slope, intercept = minimize(loss, np.array([1.0, 0.0]), bounds=[(0.01, None), (None, None)]).x
        return cls(float(slope), float(intercept))

    def __call__(self, logits: Floats) -> Floats:
        return np.asarray(expit(self.slope * logits + self.intercept))
