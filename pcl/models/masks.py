"""The fixed masks of Monte Carlo dropout (Gal and Ghahramani, 2016), for PyTorch and int8 alike.

A round is one forward pass with dropout on, and a draw is its result. A round's mask depends only on the
round's number, the layer and the token's position. So a text always gets the same draws, whatever batch it is
in. `RandomState` gives the same sequence in all NumPy versions.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

TABLE_SIZE = 2**22


@cache
def build_mask_table(rate: float) -> NDArray[np.float32]:
    """Return a long table of dropout factors, each 0 or 1 / (1 - rate). A mask is a slice of it."""
    kept = np.random.RandomState(0).random_sample(TABLE_SIZE) >= rate
    return np.divide(kept, 1 - rate, dtype=np.float32)


@cache
def list_offsets(number: int, sites: int) -> list[int]:
    """Return where in the table the mask of each of a network's dropout layers starts, in round `number`."""
    offsets: list[int] = np.random.RandomState(number + 1).randint(TABLE_SIZE // 2, size=sites).tolist()
    return offsets
