"""The three deployments (news, training and health), used by both `pcl serve` and `pcl deploy`."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, cast
from uuid import UUID
from zoneinfo import ZoneInfo

from prefect import Flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Schedule
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from pcl.config.schedule import OFF, explain_bad_cron, find_next_run, parse_interval
from pcl.config.settings import Settings
from pcl.services.runs import NEWS, TRAINING, try_lock
from pcl.services.workspace import Workspace
from pcl_flows.health import health_flow
from pcl_flows.news import news_flow
from pcl_flows.training import train_flow

# This keeps the runs that were missed while the workers were down from all starting at once. Training goes
# without it, and relies on its lock. Prefect kills a limited run if the server is away when the run's lease
# is due for renewal, and the next training would be a week later.
_ONE_AT_A_TIME = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)


@dataclass(frozen=True)
class Definition:
    flow: Flow[..., Any]
    schedule: str
    lock: str  # the name of the lock that a running flow holds
    is_training: bool = False
    scheduled_parameters: dict[str, Any] = field(default_factory=dict)

    def build_deployment(self, name: str, zone: str, **pool_options: Any) -> RunnerDeployment:
        deployment = self.flow.to_deployment(
            name,
            schedules=[self._build_schedule(zone)],
            paused=False,
            concurrency_limit=None if self.is_training else _ONE_AT_A_TIME,
            tags=["pcl"],
            entrypoint_type=EntrypointType.MODULE_PATH,
            **pool_options,
        )
        return cast(RunnerDeployment, deployment)

    def clear_dead_runs(self, workspace: Workspace, deployment: UUID) -> None:
        """Mark runs as crashed if their process is gone. Left as "running", they could block the next run."""
        unfinished = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
        ours = FlowRunFilter.model_validate({"deployment_id": {"any_": [deployment]}, "state": unfinished})
        with try_lock(workspace, self.lock) as has_lock, get_client(sync_client=True) as client:
            for run in client.read_flow_runs(flow_run_filter=ours) if has_lock else []:
                client.set_flow_run_state(run.id, Crashed(message="Its process is gone."), force=True)

    def _build_schedule(self, zone: str) -> Schedule:
        """Build Prefect's schedule. "off" gives an inactive one, as an empty list would keep the old one."""
        active, every = self.schedule != OFF, parse_interval(self.schedule)
        options: dict[str, Any] = {"timezone": zone, "parameters": self.scheduled_parameters, "slug": "pcl"}
        if every or not active:
            anchor = datetime(2024, 1, 1, tzinfo=ZoneInfo(zone))
            return Schedule(interval=every or timedelta(days=1), anchor_date=anchor, active=active, **options)
        find_next_run(self.schedule, datetime.now(UTC), zone)  # Prefect accepts dates that never come
        try:
            CronSchedule(cron=self.schedule)
        except ValueError:
            raise explain_bad_cron(self.schedule) from None
        return Schedule(cron=self.schedule, **options)


def list_definitions(settings: Settings) -> list[Definition]:
    return [
        Definition(news_flow, settings.news.schedule, NEWS),
        Definition(train_flow, settings.retraining.schedule, TRAINING, True, {"only_with_new_labels": True}),
        Definition(health_flow, settings.health.schedule, "health"),
    ]
