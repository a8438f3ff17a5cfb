"""Choose the calibrated probability from which a text is flagged."""

from typing import NamedTuple

import numpy as np

from pcl.config.recipes.schema import ThresholdRule
from pcl.stats.arrays import Bools, Floats
from pcl.stats.calibration import Calibration


def fit_decision(logits: Floats, truth: Bools, rule: ThresholdRule) -> tuple[Calibration, float]:
    """Fit the calibration on validation data, and choose the threshold by `rule`."""
    calibration = Calibration.fit(logits, truth)
    probabilities = calibration(logits)
    match rule:
        case "expected-f1":
            threshold = find_best_cut(probabilities, probabilities)
        case "best-f1":
            threshold = find_best_cut(probabilities, truth.astype(float))
        case "untuned":
            threshold = float(calibration(np.zeros(1))[0])  # a raw probability of one half
    return calibration, threshold


class Unflagged(NamedTuple):
    """A new model's logits for the recent news that the champion did not flag.

    `flags` is how many paragraphs the champion did flag in the same period.
    """

    logits: Floats
    flags: int


def raise_threshold(threshold: float, decided: Floats, unflagged: Floats, flags: int) -> float:
    """Return the lowest threshold, from `threshold` up, that adds no more flags than it drops.

    `unflagged` holds the new model's probabilities for texts that the champion did not flag, and `flags` is
    the champion's number of flags. The new model may have memorized those flags in training, so the share
    that it would drop is estimated from `decided`, its out-of-fold probabilities for texts that moderators
    decided on.
    """
    cuts = np.append(threshold, np.nextafter(np.sort(np.concatenate([decided, unflagged])), 1))
    cuts = cuts[cuts >= threshold]
    dropped = flags * np.searchsorted(np.sort(decided), cuts) / len(decided)
    added = len(unflagged) - np.searchsorted(np.sort(unflagged), cuts)
    return float(cuts[np.argmax(added <= dropped)])


def find_best_cut(probabilities: Floats, positives: Floats, weights: Floats | None = None) -> float:
    """Return the cut with the highest F1, midway between two neighbouring probabilities.

    `positives[i]` is how much text i counts as a positive. Pass the labels for the observed F1. Pass the
    probabilities for the expected F1, whose best cut varies far less between validation sets. In a weighted
    sample, text i stands for `weights[i]` texts, and `positives` is weighted too.
    """
    order = np.argsort(-probabilities)
    ranked = probabilities[order]
    following = np.append(ranked[1:], 0.0)
    flags = np.arange(1, len(ranked) + 1) if weights is None else np.cumsum(weights[order])
    f1 = 2 * np.cumsum(positives[order]) / (flags + positives.sum())
    best = np.argmax(np.where(ranked > following, f1, -1))
    return float((ranked[best] + following[best]) / 2)
