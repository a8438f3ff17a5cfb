"""Promote a version to champion (the version that scores the news), or roll back to the previous one."""

import logging
from typing import Any

from pcl.db import registry
from pcl.models.artifact.manifest import Manifest
from pcl.records.errors import ModelError
from pcl.services.versions.registry import champion, model_folder
from pcl.services.versions.thresholds import inherited
from pcl.services.workspace import Workspace

log = logging.getLogger(__name__)


def promote(workspace: Workspace, version: str, reason: str) -> None:
    succeed(workspace, champion(workspace), version, reason)


def succeed(workspace: Workspace, previous: str | None, version: str, reason: str) -> None:
    """Replace the champion `previous` with `version`, which inherits its threshold goal.

    Raise ModelError if the version's files are damaged, or if `previous` is no longer the champion.
    """
    _verify_files(workspace, version)
    inherited_goal = inherited(workspace, previous, version) if previous else None
    with workspace.db.write() as connection:
        if registry.champion(connection) != previous:
            raise ModelError(
                f"The champion changed meanwhile, so {version} was not promoted. Run this again."
            )
        if inherited_goal:
            registry.set_threshold(connection, version, *inherited_goal)
        registry.promote(connection, version, reason)
    if inherited_goal:
        log.info("The goal, %s, carries over with a threshold of %.3f.", *inherited_goal)


def roll_back(workspace: Workspace) -> str:
    """Restore the previous champion with its last threshold. Each call goes one version further back."""
    with workspace.db.read() as connection:
        champions = registry.succession(connection)
    if len(champions) < 2:
        raise ModelError("There is no earlier champion to go back to. `pcl models list` shows the versions.")
    _verify_files(workspace, champions[-2])
    with workspace.db.write() as connection:
        if registry.succession(connection) != champions:
            raise ModelError("The champion changed meanwhile. See `pcl models log`, and run this again.")
        registry.promote(connection, champions[-2], f"rolled back from {champions[-1]}", is_rollback=True)
    return champions[-2]


def promotion_log(workspace: Workspace) -> list[dict[str, Any]]:
    with workspace.db.read() as connection:
        return registry.list_promotions(connection)


def _verify_files(workspace: Workspace, version: str) -> None:
    folder = model_folder(workspace, version)
    Manifest.read(folder).verify(folder)
