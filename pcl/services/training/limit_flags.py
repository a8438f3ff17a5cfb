"""Keeping a model that is calibrated on moderators' decisions from flagging too much.

Decisions are mostly on the champion's flags, where half of all texts may be patronizing. Calibrated there,
a model reads high on everything else. So it is tried on news that the champion left unflagged.
"""

from collections.abc import Sequence

import numpy as np

from pcl.chunks import chunks
from pcl.db import scores
from pcl.db.labels import DECISION_KEY
from pcl.models.device import Device
from pcl.models.members import load_network
from pcl.progress import progress
from pcl.records.tags import Document
from pcl.services.enrich.tagging import Tagging
from pcl.services.training.plan import Plan
from pcl.services.training.write_version import Trained
from pcl.services.versions.registry import champion, manifest_of
from pcl.services.workspace import Workspace
from pcl.stats.calibration import pooled
from pcl.stats.pooling import combined
from pcl.stats.thresholds import Unflagged

_PARAGRAPHS = 5000
_ENOUGH_FLAGS, _TOO_FEW_FLAGS = 150, 5


def try_on_unflagged(workspace: Workspace, plan: Plan, members: Sequence[Trained]) -> Unflagged | None:
    """None where most labels were imported, or the champion has flagged too little to go by."""
    own = plan.labels[: len(plan.labels) - plan.borrowed]
    if np.mean([label.key.startswith(DECISION_KEY) for label in own]) < 0.5 or not champion(workspace):
        return None
    reigning, flags, texts = manifest_of(workspace), 0, []
    with workspace.db.read() as connection:
        for text, probability in scores.latest_by(connection, reigning.version, _PARAGRAPHS):
            if probability < reigning.threshold:  # its own, so that an editor's goal stays a goal
                texts.append(text)
            elif (flags := flags + 1) == _ENOUGH_FLAGS:
                break
    if flags < _TOO_FEW_FLAGS:
        return None
    device, tagging, logits = Device.choose(workspace.settings.device), Tagging(workspace, plan.taggers), []
    networks = [load_network(each.folder, device) for each in members]
    with progress("Trying it on unflagged news", len(texts), "paragraphs") as bar:
        for page in chunks(texts, 256):
            if documents := [each for each in tagging.documents(page) if isinstance(each, Document)]:
                found = combined(
                    [network.predict(documents, plan.recipe.rounds, device) for network in networks]
                )
                logits += pooled(found.draws).tolist()
            bar.update(len(page))
    return Unflagged(np.array(logits), flags)
