"""Install the model that ships with pcl as an ordinary version, so that a new user need not train one."""

import logging
import shutil
from contextlib import suppress
from pathlib import Path

from pcl import bundled
from pcl.db import registry
from pcl.models.artifact import manifest
from pcl.services.versions.registry import get_champion, read_manifest, stage_version
from pcl.services.workspace import Workspace

log = logging.getLogger(__name__)


def ensure_champion(workspace: Workspace) -> str:
    """Return the champion's version. If there is none, install the bundled model and make it champion."""
    if get_champion(workspace) is None:
        version = install_bundled(workspace)
        with workspace.db.write() as connection:
            if registry.get_champion(connection) is None:  # another process may have been faster
                registry.add_promotion(connection, version, "it is the first")
    champion = read_manifest(workspace)
    if champion.recipe.data == "starter":
        _recommend_bundled_once(workspace)
    return champion.version


def install_bundled(workspace: Workspace) -> str:
    """Install and register the bundled model, unless that is already done, and return its version.

    A folder `bundled` in the home is installed in place of the package's.
    """
    own = workspace.settings.home / "bundled"
    source = own if own.is_dir() else bundled.FOLDER
    described = manifest.Manifest.read(source)
    with stage_version(workspace, described.version) as draft:
        if draft:
            log.info("Installing the bundled model. Its encoders are a download of 0.6 GB.")
            _expand(source, described, draft)
    with workspace.db.write() as connection:
        registry.register_version(connection, described.version, described.recipe.name)
    return described.version


def _recommend_bundled_once(workspace: Workspace) -> None:
    with suppress(OSError):  # the marker exists, or the home is read-only
        (workspace.settings.home / ".bundled-recommended").touch(exist_ok=False)
        log.warning(
            "Your champion is the starter model. pcl now ships a model that is more accurate on real news. "
            "`pcl models promote bundled` switches to it."
        )


def _expand(source: Path, described: manifest.Manifest, folder: Path) -> None:
    from pcl.models.artifact.expand import expand_adapter  # PyTorch is slow to import

    described.verify(source)
    for name in described.checksums:
        if name.endswith(".safetensors"):
            expand_adapter(source / name, folder / Path(name).stem)
        else:
            shutil.copyfile(source / name, folder / name)
    installed = described.model_copy(update={"checksums": manifest.compute_checksums(folder)})
    (folder / manifest.FILE).write_text(installed.model_dump_json(indent=2), encoding="utf-8")
