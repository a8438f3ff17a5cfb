"""Roll back to the previous champion (the version that scores the news), and list the promotions."""

from typing import Any

from pcl.db import registry
from pcl.records.errors import ModelError
from pcl.services.versions.registry import verify_version
from pcl.services.workspace import Workspace


def roll_back(workspace: Workspace) -> str:
    """Restore the previous champion with its last threshold. Each call goes one version further back."""
    with workspace.db.read() as connection:
        champions = registry.list_champions(connection)
    if len(champions) < 2:
        raise ModelError("There is no earlier champion to go back to. `pcl models list` shows the versions.")
    verify_version(workspace, champions[-2])
    with workspace.db.write() as connection:
        if registry.list_champions(connection) != champions:
            raise ModelError("The champion changed meanwhile. See `pcl models log`, and run this again.")
        registry.add_promotion(
            connection, champions[-2], f"rolled back from {champions[-1]}", is_rollback=True
        )
    return champions[-2]


def list_promotions(workspace: Workspace) -> list[dict[str, Any]]:
    with workspace.db.read() as connection:
        return registry.list_promotions(connection)
