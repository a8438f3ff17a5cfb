"""Register the deployments on Prefect work pools."""

from contextlib import suppress

from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.exceptions import ObjectAlreadyExists
from prefect.workers.process import ProcessWorker

from pcl.services.workspace import Workspace
from pcl_deployments.definitions import list_definitions
from pcl_flows.fan_out import build_worker_environment

NAME = "pools"


def deploy(workspace: Workspace, cpu_pool: str, gpu_pool: str) -> list[dict[str, str]]:
    """Register the deployments and return a row about each. Missing pools are created as process pools."""
    settings, zone, rows = workspace.settings, workspace.settings.timezone, []
    template = ProcessWorker.get_default_base_job_template()
    with get_client(sync_client=True) as client:
        for pool in (cpu_pool, gpu_pool):
            with suppress(ObjectAlreadyExists):
                client.create_work_pool(WorkPoolCreate(name=pool, type="process", base_job_template=template))
    variables = {"env": build_worker_environment(settings)}
    for definition in list_definitions(settings):
        pool = gpu_pool if definition.needs_gpu else cpu_pool
        deployment = definition.build_deployment(NAME, zone, work_pool_name=pool, job_variables=variables)
        definition.clear_dead_runs(workspace, deployment.apply())  # type: ignore[arg-type]
        rows.append({"deployment": deployment.full_name, "pool": pool, "schedule": definition.schedule})
    return rows
