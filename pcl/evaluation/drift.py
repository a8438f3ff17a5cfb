"""How far the scores of one period lie from those of another."""

from collections.abc import Sequence

import numpy as np

EDGES = (0.0, 0.002, 0.005, 0.01, 0.03, 0.1, 0.3, 0.6)  # where each band of probability begins
LARGE = 0.25


def stability_index(reaching: Sequence[int], usually: Sequence[int]) -> float:
    """The population stability index, from how many scores reach each of the `EDGES`."""
    ours, theirs = (_shares(each) for each in (reaching, usually))
    return float(((ours - theirs) * np.log(ours / theirs)).sum())


def _shares(reaching: Sequence[int]) -> np.ndarray:
    counts = -np.diff([*reaching, 0]) + 0.5  # an empty band would make the index infinite
    return np.asarray(counts / counts.sum())
