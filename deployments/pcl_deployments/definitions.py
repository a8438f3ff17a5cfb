"""The three deployments, alike on one machine and on many."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, cast
from uuid import UUID
from zoneinfo import ZoneInfo

from prefect import Flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Schedule
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from pcl.config.schedule import OFF, interval
from pcl.config.settings import Settings
from pcl.services.runs import NEWS, TRAINING, alone
from pcl.services.workspace import Workspace
from pcl_flows.health import health_flow
from pcl_flows.news import news_flow
from pcl_flows.training import train_flow

_ONE_AT_A_TIME = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)


@dataclass(frozen=True)
class Definition:
    flow: Flow[..., Any]
    schedule: str
    lock: str  # held by a run that is alive
    needs_gpu: bool = False
    on_schedule: dict[str, Any] = field(default_factory=dict)  # the parameters of scheduled runs

    def deployment(self, name: str, zone: str, **placing: Any) -> RunnerDeployment:
        made = self.flow.to_deployment(
            name,
            schedules=[self._schedule(zone)],
            paused=False,
            concurrency_limit=_ONE_AT_A_TIME,
            tags=["pcl"],
            entrypoint_type=EntrypointType.MODULE_PATH,
            **placing,
        )
        return cast(RunnerDeployment, made)

    def clear_dead_runs(self, workspace: Workspace, deployment: UUID) -> None:
        """A run whose machine went down would stay "running", and keep the next from starting."""
        unended = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
        ours = FlowRunFilter.model_validate({"deployment_id": {"any_": [deployment]}, "state": unended})
        with alone(workspace, self.lock) as none_is_alive, get_client(sync_client=True) as client:
            for run in client.read_flow_runs(flow_run_filter=ours) if none_is_alive else []:
                client.set_flow_run_state(run.id, Crashed(message="Its process is gone."), force=True)

    def _schedule(self, zone: str) -> Schedule:
        """One that is off stays, switched off, since Prefect takes an empty list for "leave as it is"."""
        when: dict[str, Any] = {"cron": self.schedule}
        if (every := interval(self.schedule)) or self.schedule == OFF:
            when = {
                "interval": every or timedelta(days=1),
                "anchor_date": datetime(2024, 1, 1, tzinfo=ZoneInfo(zone)),
            }
        return Schedule(
            **when, timezone=zone, active=self.schedule != OFF, parameters=self.on_schedule, slug="pcl"
        )


def definitions(settings: Settings) -> list[Definition]:
    return [
        Definition(news_flow, settings.news.schedule, NEWS),
        Definition(train_flow, settings.retraining.schedule, TRAINING, True, {"only_with_new_labels": True}),
        Definition(health_flow, settings.health.schedule, "health"),
    ]
