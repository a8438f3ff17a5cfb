"""Metrics, calibration, thresholds, significance and reports, all on plain arrays."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcl.records.labels import Label

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]


def truth_of(labels: Iterable[Label]) -> Bools:
    return np.array([label.positive for label in labels])


class Logits(NamedTuple):
    """What one member says of some texts."""

    plain: Floats  # [texts], without dropout
    draws: Floats  # [texts, rounds]; with no rounds, `plain` as one column
    categories: Floats  # [texts, categories]
    words: Floats  # a probability for each word of each text, end to end; empty without a span head

    def first(self, rounds: int) -> Floats:
        """The draws that fewer rounds would have given."""
        return self.draws[:, :rounds] if rounds else self.plain[:, None]

    def save(self, folder: Path) -> None:
        np.savez(folder / "logits.npz", **self._asdict())

    @classmethod
    def load(cls, folder: Path) -> "Logits":
        with np.load(folder / "logits.npz") as arrays:
            return cls(**arrays)
