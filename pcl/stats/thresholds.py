"""Where to cut calibrated probabilities into flags."""

from typing import NamedTuple

import numpy as np

from pcl.config.recipes.schema import ThresholdRule
from pcl.stats.arrays import Bools, Floats
from pcl.stats.calibration import Calibration


def fit_decision(logits: Floats, truth: Bools, rule: ThresholdRule) -> tuple[Calibration, float]:
    """The calibration and the threshold, both from validation data."""
    calibration = Calibration.fit(logits, truth)
    probabilities = calibration(logits)
    match rule:
        case "expected-f1":
            threshold = best_cut(probabilities, probabilities)
        case "best-f1":
            threshold = best_cut(probabilities, truth.astype(float))
        case "untuned":
            threshold = float(calibration(np.zeros(1))[0])  # a raw probability of one half
    return calibration, threshold


class Unflagged(NamedTuple):
    """A new model's logits for recent news that the champion passed, among which it raised so many flags."""

    logits: Floats
    flags: int


def restrained(threshold: float, decided: Floats, passed: Floats, flags: int) -> float:
    """The lowest cut, from `threshold` up, that adds no more flags than it drops of the champion's.

    `passed` are the probabilities of texts that the champion did not flag. It may have learnt the champion's
    `flags` by heart, so the probabilities of `decided` texts that it left out stand in for those.
    """
    cuts = np.append(threshold, np.nextafter(np.sort(np.concatenate([decided, passed])), 1))
    cuts = cuts[cuts >= threshold]
    dropped = flags * np.searchsorted(np.sort(decided), cuts) / len(decided)
    added = len(passed) - np.searchsorted(np.sort(passed), cuts)
    return float(cuts[np.argmax(added <= dropped)])


def best_cut(probabilities: Floats, positives: Floats) -> float:
    """The cut with the highest F1, where text i counts as `positives[i]` of a positive.

    Counting each text by its own probability gives the expected F1, whose peak moves far less between
    validation sets than the observed one. The cut lies midway between two neighbouring probabilities.
    """
    order = np.argsort(-probabilities)
    ranked = probabilities[order]
    following = np.append(ranked[1:], 0.0)
    f1 = 2 * np.cumsum(positives[order]) / (np.arange(1, len(ranked) + 1) + positives.sum())
    best = np.argmax(np.where(ranked > following, f1, -1))
    return float((ranked[best] + following[best]) / 2)
