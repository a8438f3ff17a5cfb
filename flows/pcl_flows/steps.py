"""What all flows and tasks share: retries, their log, and their workspace."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import State, Task, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed

from pcl.records.errors import DatabaseUnavailableError
from pcl.services.runs import RETRY_SECONDS, retried
from pcl.services.workspace import Workspace, open_workspace
from pcl_flows.reports import followed

Given = ParamSpec("Given")
Result = TypeVar("Result")


def step(name: str | None = None) -> Callable[[Callable[Given, Result]], Task[Given, Result]]:
    """A task that is run again if the database goes away. `name` may hold its parameters, in braces."""

    def decorate(work: Callable[Given, Result]) -> Task[Given, Result]:
        @wraps(work)
        def run(*arguments: Given.args, **keywords: Given.kwargs) -> Result:
            with followed():
                return work(*arguments, **keywords)

        return task(
            task_run_name=name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_SECONDS),
            retry_delay_seconds=RETRY_SECONDS,
            retry_condition_fn=_after_an_outage,
        )(run)

    return decorate


@contextmanager
def flow_workspace() -> Iterator[Workspace]:
    with followed(), ExitStack() as stack:
        yield retried(lambda: stack.enter_context(open_workspace()))


def skipped(reason: str) -> State[Any]:
    return Completed(name="Skipped", message=f"Skipped: {reason}.")


def _after_an_outage(task: Task[..., Any], task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.result(raise_on_failure=False), DatabaseUnavailableError)
