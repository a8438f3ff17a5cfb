"""Split an iterable into batches."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield lists of `size` items; the last may be shorter. Python 3.11 has no itertools.batched."""
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
