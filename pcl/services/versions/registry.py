"""Look up registered model versions and the champion (the version that scores the news)."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from pcl.db import registry
from pcl.models.artifact.manifest import DECISION_SCORES, Manifest
from pcl.records.errors import ModelError
from pcl.services.runs import VERSIONS, try_lock
from pcl.services.workspace import Workspace


def get_champion(workspace: Workspace) -> str | None:
    with workspace.db.read() as connection:
        return registry.get_champion(connection)


def is_registered(workspace: Workspace, version: str) -> bool:
    with workspace.db.read() as connection:
        return version in {registered.version for registered in registry.list_versions(connection)}


def get_model_folder(workspace: Workspace, version: str | None = None) -> Path:
    """Return the folder of a registered version, by default the champion."""
    if (version := version or get_champion(workspace)) is None:
        raise ModelError("There is no model yet. `pcl models promote bundled` installs one.")
    if not is_registered(workspace, version):
        raise ModelError(f"There is no model version {version!r}. `pcl models list` shows them.")
    return workspace.settings.models_folder / version


def read_manifest(workspace: Workspace, version: str | None = None) -> Manifest:
    return Manifest.read(get_model_folder(workspace, version))


def verify_version(workspace: Workspace, version: str) -> None:
    """Raise ModelError if any of a version's files is missing or damaged."""
    read_manifest(workspace, version).verify(get_model_folder(workspace, version))


def load_decision_scores(workspace: Workspace, version: str) -> dict[str, float]:
    """Return a version's probability for texts that were decided before it was made, by fingerprint.

    None comes from a fit that saw the text's article. A learnt version has them for all that its base has
    not learnt, and a trained one for its validation labels and the holdout.
    """
    manifest = read_manifest(workspace, version)
    if DECISION_SCORES not in manifest.checksums:
        return {}
    path = manifest.verify_file(get_model_folder(workspace, version), DECISION_SCORES)
    return dict(json.loads(path.read_bytes()))


def list_versions(workspace: Workspace) -> list[dict[str, Any]]:
    with workspace.db.read() as connection:
        in_use = registry.get_champion(connection)
        return [
            row._asdict() | {"champion": row.version == in_use} for row in registry.list_versions(connection)
        ]


@contextmanager
def stage_version(workspace: Workspace, version: str) -> Iterator[Path | None]:
    """Yield a folder to fill, which then becomes the version's. Yield None if that exists already.

    One process at a time writes versions, so whatever it finds half written was left by a crash.
    """
    from pcl.models.artifact.storage import remove_unfinished, stage_folder  # slow to import

    folder = workspace.settings.models_folder / version
    with try_lock(workspace, VERSIONS, wait=True):
        remove_unfinished(folder.parent)
        with nullcontext() if folder.exists() else stage_folder(folder) as draft:
            yield draft
