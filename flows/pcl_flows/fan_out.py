"""Running a task many times: here and in turn, or at once on the Ray cluster that the settings name."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from prefect import Task
from prefect.task_runners import TaskRunner

from pcl.chunks import chunks
from pcl.config.settings import Settings
from pcl.records.errors import ConfigurationError, first_line

Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    """`count` can be at work at once."""

    count: int = 1
    runner: TaskRunner[Any] | None = None

    def run(self, task: Task[..., Result], calls: Sequence[dict[str, Any]]) -> list[Result]:
        if not self.runner:
            return [task(**call) for call in calls]
        results: list[Result] = []
        for wave in chunks(calls, self.count):
            futures = [self.runner.submit(task, call) for call in wave]
            for future in futures:  # one that fails doesn't cut the others short
                future.wait()
            results += [future.result() for future in futures]
        return results


@contextmanager
def workers(settings: Settings, *, training: bool = False) -> Iterator[Workers]:
    """Training takes the GPUs, and without any it leaves one worker free, so that scoring goes on."""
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
        environment = {"env_vars": worker_environment(settings)}
        ray.init(
            settings.ray_address, runtime_env=environment, logging_level=logging.ERROR, log_to_driver=False
        )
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


def worker_environment(settings: Settings) -> dict[str, str]:
    """What another machine is told. It has to know the database itself, whose address may hold a password."""
    return {
        "PCL_HOME": str(settings.home),
        "PCL_REQUIRE_POSTGRESQL": str(settings.uses_postgresql),
        "DO_NOT_TRACK": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    }
