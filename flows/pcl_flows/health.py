"""The daily health report, and retention."""

from typing import Any

from prefect import State, flow

from pcl.services.monitoring.health import check_health
from pcl.services.monitoring.retention import apply_retention
from pcl.services.runs import retry_on_outage
from pcl_flows.reports import publish_report
from pcl_flows.steps import alert_afterwards, mark_failed, open_flow_workspace


@flow(name="pcl-health")
def health_flow() -> State[Any] | None:
    """Apply `[retention]`, publish what `pcl status` shows, and post any alerts.

    The run fails if something needs attention.
    """
    with open_flow_workspace() as workspace, alert_afterwards(workspace, verify_model=True):
        deleted = retry_on_outage(lambda: apply_retention(workspace))
        health = retry_on_outage(lambda: check_health(workspace))
    notes = [concern.replace("`", '"') for concern in health.attention]
    publish_report(
        "pcl-health", "Needs attention" if notes else "All is well", health.describe() | deleted, notes
    )
    return mark_failed(" ".join(notes)) if notes else None
