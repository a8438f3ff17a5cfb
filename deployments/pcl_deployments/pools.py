"""Register the deployments on Prefect work pools."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.workers.process import ProcessWorker

from pcl.records.errors import ConfigurationError
from pcl.services.workspace import Workspace
from pcl_deployments.definitions import list_definitions
from pcl_flows.fan_out import build_worker_environment

NAME = "pools"


def deploy(workspace: Workspace, cpu_pool: str, gpu_pool: str) -> list[dict[str, str]]:
    """Register the deployments and return a row about each. Missing pools are created as process pools."""
    settings, rows = workspace.settings, []
    definitions = list_definitions(settings)
    pools = [gpu_pool if definition.is_training else cpu_pool for definition in definitions]
    variables = {"env": build_worker_environment(settings)}
    # All are built first, so that a wrong schedule changes nothing on the server.
    deployments = [
        definition.build_deployment(NAME, settings.timezone, work_pool_name=pool, job_variables=variables)
        for definition, pool in zip(definitions, pools, strict=True)
    ]
    for pool in dict.fromkeys(pools):
        with _explain_refusal(f"the work pool {pool}"):
            _ensure_pool(pool)
    for definition, pool, deployment in zip(definitions, pools, deployments, strict=True):
        with _explain_refusal(f"the deployment {deployment.full_name}"):
            definition.clear_dead_runs(workspace, deployment.apply())  # type: ignore[arg-type]
        rows.append({"deployment": deployment.full_name, "pool": pool, "schedule": definition.schedule})
    return rows


def _ensure_pool(name: str) -> None:
    """Create the pool unless it exists. An account that may not create pools can still use existing ones."""
    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(name)
        except ObjectNotFound:
            template = ProcessWorker.get_default_base_job_template()
            with suppress(ObjectAlreadyExists):
                client.create_work_pool(WorkPoolCreate(name=name, type="process", base_job_template=template))


@contextmanager
def _explain_refusal(subject: str) -> Iterator[None]:
    """Turn the server's refusal into a message. Prefect Cloud limits what each plan and role may create."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, httpx.HTTPStatusError):  # Prefect wraps it in several ways
            cause = cause.__cause__
        if not isinstance(cause, httpx.HTTPStatusError):
            raise
        try:
            reason = cause.response.json()["detail"]
        except (ValueError, LookupError, TypeError):
            reason = f"{cause.response.status_code} {cause.response.reason_phrase}"
        raise ConfigurationError(
            f"Prefect refused {subject}: {str(reason).rstrip('.')}. Check the account's plan and role, "
            "or use `pcl serve`, which needs no work pool."
        ) from error
