"""Show progress bars on standard error, and report the same progress to a running flow."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

_LAYOUT = "{desc} {percentage:3.0f}%|{bar:20}| {n_fmt}/{total_fmt} {unit}, {remaining} left"

# Set by a flow. It takes a bar's description, and returns a callback for the fraction that is done.
follower: ContextVar[Callable[[str], Callable[[float], None]] | None] = ContextVar("follower", default=None)


@dataclass(frozen=True)
class Bar:
    advance: Callable[[int], None]

    def update(self, count: int = 1) -> None:
        self.advance(count)


@contextmanager
def progress(description: str, total: int, unit: str, done: int = 0) -> Iterator[Bar]:
    """Show a progress bar with the time left.

    The bar is hidden if `total` is 0 or INFO logging is off. Outside a terminal it updates only every 30 s.
    """
    follow = follower.get()
    report = follow(description) if follow and total else None

    def advance(count: int) -> None:
        nonlocal done
        done += count
        bar.update(count)
        if report:
            report(min(1, done / total))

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
    ) as bar:
        yield Bar(advance)
    if report and done < total:  # another process did the rest, or it was not needed
        report(1)


def hide_bar(make_bar: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Hide a bar of transformers, as its tqdm hook. Its own switch would hide the bars of downloads too."""
    return make_bar(*arguments, **options | {"disable": True})
