"""Thresholds in an editor's terms, and what to expect of them."""

from typing import Literal

import numpy as np
from pydantic import BaseModel
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtr, ndtri

from pcl.records.errors import InputError
from pcl.stats.arrays import Bools, Floats
from pcl.stats.rates import Rate

_LEAST_FLAGS = 10  # fewer say nothing of precision


class Validation(BaseModel):
    """What a version said of labels that it had not learnt from. Thresholds are set on these."""

    truth: list[bool]
    probabilities: list[float]
    screened: list[tuple[float, float]] = []  # the screen's probability, and the members'

    def precision(self, threshold: float) -> Rate:
        return Rate.of(np.array(self.truth)[np.array(self.probabilities) >= threshold])

    def recall(self, threshold: float) -> Rate:
        return Rate.of(np.array(self.probabilities)[self.truth] >= threshold)

    def threshold_for(self, measure: Literal["precision", "recall"], least: float) -> float:
        """The cut that gives up least of the other measure.

        It has to meet the goal twice: by the labels, and by the calibrated probabilities. The labels alone
        would favour a cut that was lucky.
        """
        order = np.argsort(self.probabilities)[::-1]
        ranked, sizes = np.array(self.probabilities)[order], np.arange(1, len(order) + 1)
        found = np.cumsum([np.array(self.truth)[order], ranked], axis=1)
        reached = (found / (sizes if measure == "precision" else found[:, -1:])).min(axis=0)
        following = np.append(ranked[1:], 0.0)
        possible = (ranked > following) & (sizes >= (_LEAST_FLAGS if measure == "precision" else 1))
        meeting = np.flatnonzero(possible & (reached >= least))
        if not meeting.size:
            best = np.floor(100 * reached[possible].max(initial=0)) / 100
            raise InputError(f"No threshold gives a {measure} of {least:g}: this model's best is {best:.2f}.")
        cut = meeting[-1 if measure == "precision" else 0]
        return float((ranked[cut] + following[cut]) / 2)

    def screen_cut(self, threshold: float, flags_kept: float) -> float:
        """The screen's probability under which only `1 - flags_kept` of the flags are expected.

        Counting lost flags would rest on one or two texts, so each counts by its fitted chance of a flag.
        The fit is by rank, since the screen gives most clean texts nearly the same probability.
        """
        screen, members = np.array(sorted(self.screened)).T
        if len(members) < 2 * _LEAST_FLAGS:
            return 0.0
        # Few flags say little of where flags lie, but they are among those of a lower threshold.
        flags = members >= min(threshold, np.sort(members)[-_LEAST_FLAGS])
        chances = _chances_by_rank(flags)
        first_kept = np.searchsorted(np.cumsum(chances), (1 - flags_kept) * chances.sum())
        return min(float(screen[:first_kept].max(initial=0)), threshold)


def _chances_by_rank(outcomes: Bools) -> Floats:
    """A probit regression on the normal scores of the outcomes' places."""
    places, signs = ndtri((np.arange(len(outcomes)) + 0.5) / len(outcomes)), np.where(outcomes, 1, -1)

    def loss(line: Floats) -> float:
        return float(-log_ndtr(signs * np.polyval(line, places)).mean())

    line = minimize(loss, np.array([1.0, 0.0]), bounds=[(0.01, None), (None, None)]).x
    return np.asarray(ndtr(np.polyval(line, places)))
