"""Making a version champion, and going back to the one before."""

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


def succeed(workspace: Workspace, reigning: str | None, version: str, reason: str) -> None:
    """Only a version whose files are whole can take the place of `reigning`, with its editor's goal."""
    _verify(workspace, version)
    handed_on = inherited(workspace, reigning, version) if reigning else None
    with workspace.db.write() as connection:
        if registry.champion(connection) != reigning:
            raise ModelError(
                f"The champion changed meanwhile, so {version} was not promoted. Run this again."
            )
        if handed_on:
            registry.set_threshold(connection, version, *handed_on)
        registry.promote(connection, version, reason)
    if handed_on:
        log.info("The goal, %s, carries over with a threshold of %.3f.", *handed_on)


def roll_back(workspace: Workspace) -> str:
    """To the champion before, with the threshold that it last had. Each call goes one further back."""
    with workspace.db.read() as connection:
        line = registry.succession(connection)
    if len(line) < 2:
        raise ModelError("There is no earlier champion to go back to. `pcl models list` shows the versions.")
    _verify(workspace, line[-2])
    with workspace.db.write() as connection:
        if registry.succession(connection) != line:
            raise ModelError("The champion changed meanwhile. See `pcl models log`, and run this again.")
        registry.promote(connection, line[-2], f"rolled back from {line[-1]}", is_rollback=True)
    return line[-2]


def promotion_log(workspace: Workspace) -> list[dict[str, Any]]:
    with workspace.db.read() as connection:
        return registry.log(connection)


def _verify(workspace: Workspace, version: str) -> None:
    folder = model_folder(workspace, version)
    Manifest.read(folder).verify(folder)
