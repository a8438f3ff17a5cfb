"""Freeing the disk of old versions. Their scores, decisions and promotions stay in the database."""

from pcl.db import Connection, registry
from pcl.models.artifact.storage import remove, sweep
from pcl.records.errors import PclError
from pcl.services.runs import TRAINING, alone
from pcl.services.workspace import Workspace


def prunable(workspace: Workspace, keep: int) -> list[str]:
    with workspace.db.read() as connection:
        return _prunable(connection, keep)


def prune(workspace: Workspace, keep: int, *, unfinished: bool = False) -> list[str]:
    """`unfinished` also drops the work of trainings that were stopped."""
    settings = workspace.settings
    with alone(workspace, TRAINING) as is_alone:
        if not is_alone:
            raise PclError("A training is under way. Prune when it has ended.")
        with workspace.db.write() as connection:
            registry.mark_pruned(connection, versions := _prunable(connection, keep))
            pruned = registry.pruned(connection)
        for version in pruned:  # with any that a crash left behind
            remove(settings.models_folder / version)
        sweep(settings.models_folder)
        if unfinished:
            for path in list(settings.training_folder.glob("*")):
                remove(path)
    return versions


def _prunable(connection: Connection, keep: int) -> list[str]:
    """All but the newest, the champion, and the one that a rollback would restore."""
    needed = registry.succession(connection)[-2:]
    return [each.version for each in registry.versions(connection)[:-keep] if each.version not in needed]
