"""Load optional knowledge sources, and remember the missing ones so that later runs don't wait for them."""

import logging
import os
from collections.abc import Sequence
from importlib.util import find_spec

from pcl.config.settings import Settings
from pcl.records.errors import SourceUnavailableError
from pcl.records.tags import Source
from pcl.services.enrich.tagging import Tagging
from pcl.services.workspace import Workspace
from pcl.text.words import digest

log = logging.getLogger(__name__)

_VARIABLES = ("NLTK_DATA", "NLTK_ALLOW_PROXIED_URLOPEN", "STANZA_RESOURCES_DIR")


def load_available(workspace: Workspace, sources: Sequence[Source], retry_missing: bool) -> Tagging:
    """Load the sources that can be loaded, and warn about the others.

    A source that failed before is tried again only with `retry_missing`, or if its set-up has changed.
    """
    folder, setup = workspace.settings.home / "knowledge" / "missing", _hash_setup(workspace.settings)
    versions: dict[Source, str] = {}
    for source in sources:
        marker = folder / f"{source}-{setup}"
        if marker.exists() and not retry_missing:
            continue
        try:
            versions |= Tagging.installed(workspace, [source]).versions
        except SourceUnavailableError as error:
            log.warning("%s Scores don't need it. Runs skip it until `pcl enrich` finds it.", error)
            folder.mkdir(parents=True, exist_ok=True)
            marker.touch()
        else:
            for old_marker in folder.glob(f"{source}-*"):
                old_marker.unlink(missing_ok=True)
    return Tagging(workspace, versions)


def _hash_setup(settings: Settings) -> str:
    """Hash the settings, variables and packages that the remedies for a missing source ask to change."""
    options = (settings.download_knowledge, settings.entity_model, settings.stanza_models, settings.device)
    variables = [os.environ.get(name) for name in _VARIABLES]
    return digest(repr((options, variables, find_spec("stanza") is None)))[:12]
