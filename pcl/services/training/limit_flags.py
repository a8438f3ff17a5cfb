"""Keep a model that is calibrated on moderators' decisions from flagging too much.

Most decisions are on the champion's flags, where half of all texts may be patronizing. A model calibrated on
those overestimates the probability of ordinary news. So it is also run on news that the champion did not
flag, and its threshold is raised if needed.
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
from pcl.services.versions.registry import get_champion, read_manifest
from pcl.services.workspace import Workspace
from pcl.stats.calibration import pool_draws
from pcl.stats.pooling import combine_logits
from pcl.stats.thresholds import Unflagged

_PARAGRAPHS = 5000
_ENOUGH_FLAGS, _TOO_FEW_FLAGS = 150, 5


def score_unflagged_news(workspace: Workspace, plan: Plan, members: Sequence[Trained]) -> Unflagged | None:
    """Score recent unflagged news with the new members, to estimate how many flags they would add.

    Return None if most labels were imported rather than decided by moderators, if there is no champion, or if
    the champion has too few flags to compare with.
    """
    own = plan.labels[: len(plan.labels) - plan.borrowed]
    if np.mean([label.key.startswith(DECISION_KEY) for label in own]) < 0.5 or not get_champion(workspace):
        return None
    manifest, flags, texts = read_manifest(workspace), 0, []
    with workspace.db.read() as connection:
        for text, probability in scores.list_latest_scores(connection, manifest.version, _PARAGRAPHS):
            # The trained threshold, so that an editor's goal doesn't affect training.
            if probability < manifest.threshold:
                texts.append(text)
            elif (flags := flags + 1) == _ENOUGH_FLAGS:
                break
    if flags < _TOO_FEW_FLAGS:
        return None
    device, tagging, logits = Device.choose(workspace.settings.device), Tagging(workspace, plan.taggers), []
    networks = [load_network(member.folder, device) for member in members]
    with progress("Scoring unflagged news", len(texts), "paragraphs") as bar:
        for page in chunks(texts, 256):
            if documents := [result for result in tagging.tag_texts(page) if isinstance(result, Document)]:
                outputs = [network.predict(documents, plan.recipe.rounds, device) for network in networks]
                logits += pool_draws(combine_logits(outputs).draws).tolist()
            bar.update(len(page))
    return Unflagged(np.array(logits), flags)
