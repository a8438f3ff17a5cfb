"""Monte Carlo dropout (Gal and Ghahramani, 2016) that leaves nothing to chance.

In a numbered round, a mask depends on the round, the layer and the token's position, and on nothing else.
A text therefore gets the same draws in any batch and on any day.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

_TABLE_SIZE = 2**22


@cache
def _masks(rate: float, device: torch.device, dtype: torch.dtype) -> Tensor:
    """A long run of scaled keep-or-drop factors. RandomState's stream is fixed for all NumPy versions."""
    kept = np.random.RandomState(0).random_sample(_TABLE_SIZE) >= rate
    return (torch.from_numpy(kept) / (1 - rate)).to(device, dtype)


def _mask(rate: float, like: Tensor, size: int, offset: int) -> Tensor:
    """`size` factors from `offset` on. A longer mask begins like a shorter one."""
    table = _masks(rate, like.device, like.dtype)
    if offset + size > _TABLE_SIZE:
        table = table.repeat((offset + size) // _TABLE_SIZE + 1)
    return table[offset : offset + size]


def dropped(values: Tensor, rate: float) -> Tensor:
    """Dropout for training. On a processor, cutting a mask from the table is faster than drawing it."""
    if not rate:
        return values
    offset = int(torch.randint(_TABLE_SIZE // 4, ()))
    return values * _mask(rate, values, values.numel(), offset).view(values.shape)


class Dropout(nn.Module):
    """On in training, and in a numbered round."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.offset: int | None = None

    def forward(self, values: Tensor) -> Tensor:
        if self.training:
            return dropped(values, self.rate)
        if self.offset is not None and self.rate:
            return values * _mask(self.rate, values, values[0].numel(), self.offset).view(values.shape[1:])
        return values


@contextmanager
def dropout_round(network: nn.Module, number: int) -> Iterator[None]:
    """Turn on the masks of one round."""
    sites = [module for module in network.modules() if isinstance(module, Dropout)]
    offsets = np.random.RandomState(number + 1).randint(_TABLE_SIZE // 2, size=len(sites))
    for site, offset in zip(sites, offsets.tolist(), strict=True):
        site.offset = offset
    try:
        yield
    finally:
        for site in sites:
            site.offset = None
