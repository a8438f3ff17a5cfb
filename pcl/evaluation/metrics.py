"""Classification metrics. Patronizing is the positive class."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import average_precision_score, precision_recall_fscore_support, roc_auc_score

from pcl.stats.arrays import Bools, Floats


@dataclass(frozen=True)
class Metrics:
    texts: int
    positives: int
    precision: float
    recall: float
    f1: float
    average_precision: float
    auroc: float
    calibration_error: float


def measure(truth: Bools, probabilities: Floats, flags: Bools) -> Metrics:
    precision, recall, *_ = precision_recall_fscore_support(truth, flags, average="binary", zero_division=0)
    bins = compute_calibration_bins(truth, probabilities)
    return Metrics(
        texts=len(truth),
        positives=int(truth.sum()),
        precision=float(precision),
        recall=float(recall),
        f1=compute_f1(truth, flags),
        average_precision=float(average_precision_score(truth, probabilities)),
        auroc=float(roc_auc_score(truth, probabilities)),
        calibration_error=float(np.mean([abs(predicted - observed) for predicted, observed in bins])),
    )


def compute_f1(truth: Bools, flags: Bools) -> float:
    return float(2 * (truth & flags).sum() / max(1, truth.sum() + flags.sum()))


def compute_calibration_bins(truth: Bools, probabilities: Floats) -> list[tuple[float, float]]:
    """Return the mean probability and the share of positives in each of ten equal-count bins."""
    bins = np.array_split(np.argsort(probabilities, kind="stable"), min(10, len(truth)))
    return [(float(probabilities[rows].mean()), float(truth[rows].mean())) for rows in bins]
