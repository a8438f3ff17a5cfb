"""Progress bars on standard error."""

import logging
import sys
from typing import NoReturn

from tqdm import tqdm

_LAYOUT = "{desc} {percentage:3.0f}%|{bar:20}| {n_fmt}/{total_fmt} {unit}, {remaining} left"


def progress(description: str, total: int, unit: str) -> "tqdm[NoReturn]":
    """A bar with the time left. It shows whenever pcl's messages do, and writes seldom to a log file."""
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        bar_format=_LAYOUT,
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
        smoothing=0.02,
        disable=not total or not logging.getLogger("pcl").isEnabledFor(logging.INFO),
    )
