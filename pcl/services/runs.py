"""Running a step so that `pcl status` knows of it, and so that it outlasts a restart of the database."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Literal, TypeVar

from pcl.db import runs
from pcl.db.locks import is_held, locks
from pcl.records.errors import DatabaseError, DatabaseUnavailableError, PclError, first_line
from pcl.services.workspace import Workspace

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Step = Literal["news", "ingest", "enrich", "score", "train"]
Outcome = Literal["done", "skipped", "failed", "stopped", "running"]

TRAINING, NEWS = "training", "news"  # the work that only one process may be at
RETRY_SECONDS = [1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0]


@dataclass
class Ending:
    outcome: Outcome = "done"
    summary: object = ""


@dataclass(frozen=True)
class Run:
    step: Step
    started_at: datetime
    finished_at: datetime | None
    outcome: Outcome
    summary: str


def retried(work: Callable[[], Result]) -> Result:
    """For work that takes up where it left off."""
    for seconds in RETRY_SECONDS:
        try:
            return work()
        except DatabaseUnavailableError as error:
            log.warning("%s Trying again in %g s.", f"{error}".rstrip(".") + ".", seconds)
            time.sleep(seconds)
    return work()


def run_step(workspace: Workspace, step: Step, work: Callable[[], Result]) -> Result:
    with recorded(workspace, step) as ending:
        ending.summary = result = retried(work)
    return result


@contextmanager
def recorded(workspace: Workspace, step: Step) -> Iterator[Ending]:
    def start() -> int:
        take = held.enter_context(locks(workspace.db))
        lock = next(name for number in count() if take(name := f"run-{step}-{number}"))
        with workspace.db.write() as connection:
            return runs.start(connection, step, lock)

    def finish(outcome: Outcome, summary: object) -> None:
        with workspace.db.write() as connection:
            runs.finish(connection, run_id, outcome, str(summary))

    with ExitStack() as held:
        run_id, ending = retried(start), Ending()
        try:
            yield ending
        except Exception as error:
            cause = error if isinstance(error, PclError) else f"{type(error).__name__}: {first_line(error)}"
            with suppress(DatabaseError):  # the first error says more
                finish("failed", cause)
            raise
        retried(lambda: finish(ending.outcome, ending.summary))


@contextmanager
def alone(workspace: Workspace, name: str, *, wait: bool = False) -> Iterator[bool]:
    """Whether no other process, on any machine, is at this work. With `wait`, that comes true first."""

    def take_it() -> bool:
        take = held.enter_context(locks(workspace.db))
        if (is_ours := take(name)) or not wait:
            return is_ours
        log.info("Waiting for another %s to end.", name)
        return take(name, wait=True)

    with ExitStack() as held:
        yield retried(take_it)


def last_runs(workspace: Workspace) -> list[Run]:
    """One that never ended is running while its process lives, and was stopped otherwise."""
    with workspace.db.read() as connection:
        dead = {
            row.id for row in runs.latest(connection) if not (row.outcome or is_held(workspace.db, row.lock))
        }
        rows = runs.latest(connection)  # again, since one may have ended meanwhile
    return [
        Run(
            row.step,
            row.started_at,
            row.finished_at,
            row.outcome or ("stopped" if row.id in dead else "running"),
            row.summary or "",
        )
        for row in rows
    ]
