"""Making a version champion."""

from pcl.db import registry
from pcl.models.manifest import Manifest
from pcl.services.registry import champion, model_folder
from pcl.services.thresholds import hand_on_goal
from pcl.services.workspace import Workspace


def promote(workspace: Workspace, version: str, reason: str) -> None:
    """Only a version whose files are whole can become champion."""
    folder = model_folder(workspace, version)
    Manifest.read(folder).verify(folder)
    if reigning := champion(workspace):
        hand_on_goal(workspace, reigning, version)
    with workspace.db.write() as connection:
        registry.promote(connection, version, reason)
