"""What all flows and tasks share: retries, logging to Prefect, and opening the workspace."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import State, Task, task
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import FailedRun
from prefect.states import Completed, Failed

from pcl.services.runs import retry_on_outage
from pcl.services.workspace import Workspace, open_workspace
from pcl_flows.reports import forward_to_prefect

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def step(name: str | None = None) -> Callable[[Callable[Parameters, Result]], Task[Parameters, Result]]:
    """Make a function a Prefect task that is retried while the database is unavailable.

    `name` names each run of the task, and may refer to its parameters in braces.
    """

    def decorate(work: Callable[Parameters, Result]) -> Task[Parameters, Result]:
        @wraps(work)
        def run(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            with forward_to_prefect():
                return retry_on_outage(lambda: work(*arguments, **keywords))

        return task(task_run_name=name, cache_policy=NO_CACHE, persist_result=False)(run)

    return decorate


@contextmanager
def open_flow_workspace() -> Iterator[Workspace]:
    """Open the workspace for a flow, and forward pcl's log messages and progress to its run."""
    with forward_to_prefect(), ExitStack() as stack:
        yield retry_on_outage(lambda: stack.enter_context(open_workspace()))


@contextmanager
def alert_afterwards(workspace: Workspace, *, verify_model: bool = False) -> Iterator[None]:
    """Post any alerts when the block ends, however it ends. The desk does so too, but there may be none."""
    try:
        yield
    finally:
        if workspace.settings.alerts.webhook:
            from pcl.services.monitoring.alerts.watcher import Watcher  # slow to import

            Watcher(workspace).check(verify_model=verify_model)


def mark_skipped(reason: str) -> State[Any]:
    return Completed(name="Skipped", message=f"Skipped: {reason}.")


def mark_failed(reason: str) -> State[Any]:
    """Return a Failed state. Prefect logs its reason, and is kept from adding a traceback as for a crash."""
    logging.getLogger("prefect.flow_runs").addFilter(_is_not_about_failed_state)
    return Failed(message=reason)


def _is_not_about_failed_state(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], FailedRun))
