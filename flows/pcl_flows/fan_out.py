"""Run a task many times: sequentially in this process, or in parallel on a Ray cluster."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from prefect import Task
from prefect.task_runners import TaskRunner

from pcl.chunks import chunks
from pcl.config.settings import Settings
from pcl.records.errors import ConfigurationError, first_line

Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    """Where tasks run: `count` at a time on `runner`, or one by one in this process if there is no runner."""

    count: int = 1
    runner: TaskRunner[Any] | None = None

    def map(self, task: Task[..., Result], name: str, values: Sequence[Any], **fixed: str) -> list[Result]:
        """Run `task` once for each of the `values` of its parameter `name`. Return the results in order."""
        if not self.runner:
            return [task(**{name: value}, **fixed) for value in values]
        results: list[Result] = []
        # Ray starts every task that fits, so only batches keep a worker free for scoring during training.
        for batch in chunks(values, self.count):
            futures = self.runner.map(cast("Task[..., Any]", task), {name: batch, **fixed})
            futures.wait()  # if one task fails, the others still finish
            results += futures.result()
        return results


@contextmanager
def open_workers(settings: Settings, *, training: bool = False) -> Iterator[Workers]:
    """Connect to the Ray cluster if the settings name one, and yield its workers.

    Training gets one worker for each GPU. On a cluster without GPUs it leaves one worker free for scoring.
    """
    if not settings.ray_address:
        yield Workers()
        return
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
        from prefect_ray import RayTaskRunner
        from prefect_ray.context import remote_options
    except ImportError as error:
        raise ConfigurationError("PCL_RAY_ADDRESS needs the extra `ray` of pcl-moderation.") from error
    try:
        address, environment = settings.ray_address, {"env_vars": build_worker_environment(settings)}
        ray.init(address, runtime_env=environment, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise ConfigurationError(f"The Ray cluster can't be reached: {first_line(error)}") from error
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        count = sum(int(node.get("CPU", 0) // settings.ray_cpus) for node in nodes)
        gpus = sum(int(node.get("GPU", 0)) for node in nodes) if training else 0
        if not count:
            raise ConfigurationError(
                f"No node of the Ray cluster has the {settings.ray_cpus} CPUs of PCL_RAY_CPUS."
            )
        # Without max_calls, Ray would start a new process for each task on a GPU.
        options = remote_options(num_cpus=settings.ray_cpus, num_gpus=min(gpus, 1), max_calls=0)
        with RayTaskRunner() as runner, options:
            yield Workers(gpus or max(1, count - training), runner)
    finally:
        ray.shutdown()


def build_worker_environment(settings: Settings) -> dict[str, str]:
    """Return the environment variables for a worker on another machine.

    The database URL is left out, because it may contain a password. The worker must be given it separately.
    """
    return {
        "PCL_HOME": str(settings.home),
        "PCL_REQUIRE_POSTGRESQL": str(settings.uses_postgresql),
        "DO_NOT_TRACK": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    }
