"""Progress bars on standard error, which a flow can follow too."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from tqdm import tqdm

_LAYOUT = "{desc} {percentage:3.0f}%|{bar:20}| {n_fmt}/{total_fmt} {unit}, {remaining} left"

# Given a bar's description, it gives what to call with each share that is done.
follower: ContextVar[Callable[[str], Callable[[float], None]] | None] = ContextVar("follower", default=None)


@dataclass(frozen=True)
class Bar:
    advance: Callable[[int], None]

    def update(self, count: int = 1) -> None:
        self.advance(count)


@contextmanager
def progress(description: str, total: int, unit: str, done: int = 0) -> Iterator[Bar]:
    """A bar with the time left. It shows whenever pcl's messages do, and writes seldom to a log file."""
    follow = follower.get()
    tell = follow(description) if follow and total else None

    def advance(count: int) -> None:
        nonlocal done
        done += count
        shown.update(count)
        if tell:
            tell(min(1, done / total))

    with tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=unit,
        bar_format=_LAYOUT,
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
        smoothing=0.02,
        disable=not total or not logging.getLogger("pcl").isEnabledFor(logging.INFO),
    ) as shown:
        yield Bar(advance)
    if tell and done < total:  # others did the rest, or there was no need
        tell(1)
