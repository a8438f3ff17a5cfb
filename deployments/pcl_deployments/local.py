"""Serve the deployments on this machine. Each run gets its own process, so no run blocks another."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress

from prefect.runner import Runner

from pcl.services.workspace import Workspace
from pcl_deployments.definitions import list_definitions

NAME = "local"


def serve(workspace: Workspace, on_ready: Callable[[dict[str, str]], None]) -> None:
    """Call `on_ready` with each deployment's name and schedule, then serve until Ctrl-C or SIGTERM."""
    # No command prints the results of these runs, so they log to the terminal.
    os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "INFO"
    runner, schedules = Runner(name="pcl", query_seconds=5, prefetch_seconds=0, limit=None), {}
    for definition in list_definitions(workspace.settings):
        deployment = definition.build_deployment(NAME, workspace.settings.timezone)
        definition.clear_dead_runs(workspace, runner.add_deployment(deployment))  # type: ignore[arg-type]
        schedules[deployment.full_name] = definition.schedule
    on_ready(schedules)
    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(runner.start())
