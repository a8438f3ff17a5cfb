"""Choose the calibrated probability from which a text is flagged."""

import numpy as np

from pcl.config.recipes.schema import ThresholdRule
from pcl.stats.arrays import Bools, Floats
from pcl.stats.calibration import Calibration


def fit_decision(
    logits: Floats, truth: Bools | Floats, rule: ThresholdRule, weights: Floats | None = None
) -> tuple[Calibration, float]:
    """Fit the calibration on validation data, and choose the threshold by `rule`."""
    calibration = Calibration.fit(logits, truth, weights)
    probabilities = calibration(logits)
    sizes = np.ones(len(truth)) if weights is None else weights
    match rule:
        case "expected-f1":
            threshold = find_best_cut(probabilities, sizes * probabilities, sizes)
        case "best-f1":
            threshold = find_best_cut(probabilities, sizes * truth, sizes)
        case "untuned":
            threshold = float(calibration(np.zeros(1))[0])  # a raw probability of one half
    return calibration, threshold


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
