"""Promote a version to champion (the version that scores the news), or roll back to the previous one."""

import logging
from typing import Any

from pcl.db import registry
from pcl.models.artifact.manifest import Manifest
from pcl.records.errors import ModelError
from pcl.services.versions.registry import get_champion, get_model_folder
from pcl.services.versions.thresholds import inherit_threshold
from pcl.services.workspace import Workspace

log = logging.getLogger(__name__)


def promote_version(workspace: Workspace, version: str, reason: str) -> None:
    replace_champion(workspace, get_champion(workspace), version, reason)


def replace_champion(workspace: Workspace, previous: str | None, version: str, reason: str) -> None:
    """Replace the champion `previous` with `version`, which inherits its threshold goal.

    Raise ModelError if the version's files are damaged, or if `previous` is no longer the champion.
    """
    _verify_files(workspace, version)
    inherited_goal = inherit_threshold(workspace, previous, version) if previous else None
    with workspace.db.write() as connection:
        if registry.get_champion(connection) != previous:
            raise ModelError(
                f"The champion changed meanwhile, so {version} was not promoted. Run this again."
            )
        if inherited_goal:
            registry.set_threshold(connection, version, *inherited_goal)
        registry.add_promotion(connection, version, reason)
    if inherited_goal:
        log.info("The goal, %s, carries over with a threshold of %.3f.", *inherited_goal)


def roll_back(workspace: Workspace) -> str:
    """Restore the previous champion with its last threshold. Each call goes one version further back."""
    with workspace.db.read() as connection:
        champions = registry.list_champions(connection)
    if len(champions) < 2:
        raise ModelError("There is no earlier champion to go back to. `pcl models list` shows the versions.")
    _verify_files(workspace, champions[-2])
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


def _verify_files(workspace: Workspace, version: str) -> None:
    folder = get_model_folder(workspace, version)
    Manifest.read(folder).verify(folder)
