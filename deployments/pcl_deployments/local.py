"""The deployments on this machine. Each run gets a process of its own, so none holds up another."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress

from prefect.runner import Runner

from pcl.services.workspace import Workspace
from pcl_deployments.definitions import definitions

NAME = "local"


def serve(workspace: Workspace, ready: Callable[[dict[str, str]], None]) -> None:
    """Until Ctrl-C or SIGTERM. `ready` is given each deployment's schedule, by its name."""
    # Runs report to the terminal, since nobody waits for their result.
    os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "INFO"
    runner, schedules = Runner(name="pcl", query_seconds=5, prefetch_seconds=0, limit=None), {}
    for each in definitions(workspace.settings):
        deployment = each.deployment(NAME, workspace.settings.timezone)
        each.clear_dead_runs(workspace, runner.add_deployment(deployment))  # type: ignore[arg-type]
        schedules[deployment.full_name] = each.schedule
    ready(schedules)
    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(runner.start())
