"""The daily health report."""

from typing import Any

from prefect import State, flow
from prefect.states import Failed

from pcl.services.monitoring.health import check_health
from pcl.services.runs import retried
from pcl_flows.reports import publish
from pcl_flows.steps import flow_workspace


@flow(name="pcl-health")
def health_flow() -> State[Any] | None:
    """Publish what `pcl status` shows. It fails if something needs attention, so that Prefect can alert."""
    with flow_workspace() as workspace:
        health = retried(lambda: check_health(workspace))
    notes = [each.replace("`", '"') for each in health.attention]
    publish("pcl-health", "Needs attention" if notes else "All is well", health.lines(), notes)
    return Failed(message=" ".join(notes)) if notes else None
