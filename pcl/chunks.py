"""Cutting work into parts."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Lists of `size` items, and a last one of the rest. Python 3.11 has no itertools.batched."""
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
