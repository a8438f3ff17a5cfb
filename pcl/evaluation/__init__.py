"""Metrics, calibration, thresholds, significance and reports, all on plain arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]


class Logits(NamedTuple):
    """What one member says of some texts."""

    plain: Floats  # [texts], without dropout
    draws: Floats  # [texts, rounds]; with no rounds, `plain` as one column
