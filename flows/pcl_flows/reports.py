"""Show pcl's log messages, progress and final report on a run's page in Prefect."""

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
from pcl.text.terminal import replace_control_characters

_SECONDS_BETWEEN_UPDATES = 10
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|#&~@]|:(?=/)|(?<=www)\.")


class _RunLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(MissingContextError):
            get_run_logger().log(record.levelno, replace_control_characters(record.getMessage()))


_HANDLER = _RunLogHandler()


@contextmanager
def forward_to_prefect() -> Iterator[None]:
    """Send pcl's log messages and progress to the current Prefect run while the block lasts."""
    log = logging.getLogger("pcl")
    log.setLevel(logging.INFO)
    log.addHandler(_HANDLER)
    log.propagate = False
    token = follower.set(_make_progress_reporter)
    try:
        yield
    finally:
        follower.reset(token)


def publish_report(key: str, title: str, lines: Mapping[str, object], notes: Sequence[str] = ()) -> None:
    """Publish a Markdown artifact with a title, a paragraph for each note, and `lines` as a table."""
    rows = [f"| {_escape_markdown(name)} | {_escape_markdown(value)} |" for name, value in lines.items()]
    table = "\n".join(["| | |", "|---|---|", *rows]) if rows else ""
    parts = [f"## {_escape_markdown(title)}", *map(_escape_markdown, notes), table]
    create_markdown_artifact("\n\n".join(parts), key=key, description=_escape_markdown(title))


def _escape_markdown(value: object) -> str:
    """Return `value` as one line of literal text. Messages may quote a file name or a server's response."""
    return _MARKDOWN_SYNTAX.sub(lambda sign: f"\\{sign[0]}", " ".join(str(value).split()))


def _make_progress_reporter(description: str) -> Callable[[float], None]:
    """Return a function that shows the completed share of some work as a progress artifact."""
    artifact, updated_at = None, -math.inf

    def update(share: float) -> None:
        nonlocal artifact, updated_at
        if share < 1 and time.monotonic() - updated_at < _SECONDS_BETWEEN_UPDATES:
            return
        with suppress(httpx.HTTPError):  # a failed progress update must not stop the work
            if artifact:
                update_progress_artifact(artifact, 100 * share)
            else:
                artifact = create_progress_artifact(100 * share, description=description)
        updated_at = time.monotonic()

    return update
