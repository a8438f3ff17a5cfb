"""Measure how far the distribution of scores has moved between two periods."""

from collections.abc import Sequence

import numpy as np

EDGES = (0.0, 0.002, 0.005, 0.01, 0.03, 0.1, 0.3, 0.6)  # where each band of probability begins
LARGE = 0.25


def compute_stability_index(reaching: Sequence[int], usually: Sequence[int]) -> float:
    """Return the population stability index. Each argument counts the scores at or above each of `EDGES`."""
    current, usual = _compute_band_shares(reaching), _compute_band_shares(usually)
    return float(((current - usual) * np.log(current / usual)).sum())


def _compute_band_shares(reaching: Sequence[int]) -> np.ndarray:
    counts = -np.diff([*reaching, 0]) + 0.5  # an empty band would make the index infinite
    return np.asarray(counts / counts.sum())
