"""What a run shows in Prefect: pcl's messages, its progress, and a report at the end."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import httpx
from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact
from prefect.exceptions import MissingContextError

from pcl.progress import follower

_SECONDS_BETWEEN_UPDATES = 10
_ALIVE_IN_MARKDOWN = re.compile(r"[\\`*_\[\]<>|#&~@]|:(?=/)|(?<=www)\.")


class _ToTheRun(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(MissingContextError):
            get_run_logger().log(record.levelno, record.getMessage())


_TO_THE_RUN = _ToTheRun()


@contextmanager
def followed() -> Iterator[None]:
    log = logging.getLogger("pcl")
    log.setLevel(logging.INFO)
    log.addHandler(_TO_THE_RUN)
    log.propagate = False
    before = follower.set(_progress_artifact)
    try:
        yield
    finally:
        follower.reset(before)


def publish(key: str, title: str, lines: Mapping[str, object], notes: Sequence[str] = ()) -> None:
    rows = [f"| {_inert(name)} | {_inert(value)} |" for name, value in lines.items()]
    table = "\n".join(["| | |", "|---|---|", *rows]) if rows else ""
    parts = [f"## {_inert(title)}", *map(_inert, notes), table]
    create_markdown_artifact("\n\n".join(parts), key=key, description=_inert(title))


def _inert(value: object) -> str:
    """Messages may quote a file's name or a server's answer."""
    return _ALIVE_IN_MARKDOWN.sub(lambda sign: f"\\{sign[0]}", " ".join(str(value).split()))


def _progress_artifact(description: str) -> Callable[[float], None]:
    artifact, told_at = None, -math.inf

    def tell(share: float) -> None:
        nonlocal artifact, told_at
        if share < 1 and time.monotonic() - told_at < _SECONDS_BETWEEN_UPDATES:
            return
        with suppress(httpx.HTTPError):  # the work matters more than its bar
            if artifact:
                update_progress_artifact(artifact, 100 * share)
            else:
                artifact = create_progress_artifact(100 * share, description=description)
        told_at = time.monotonic()

    return tell
