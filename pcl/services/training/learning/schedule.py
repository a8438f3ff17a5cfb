"""The scheduled form of `pcl learn`. It is quick, and imports no model, when there is nothing to do."""

from pcl.db.locks import is_held
from pcl.services.runs import TRAINING
from pcl.services.scoring.score_stored import rescore_waiting_flags
from pcl.services.versions.learning_progress import LEARNT_PREFIX, read_learning_progress
from pcl.services.versions.registry import get_champion
from pcl.services.workspace import Workspace


def learn_if_due(workspace: Workspace) -> str:
    """Learn if enough decisions are new and no user has overruled learning. Say what happened."""
    progress = read_learning_progress(workspace)
    if not progress.is_due:
        if (get_champion(workspace) or "").startswith(LEARNT_PREFIX):
            rescore_waiting_flags(workspace)  # in case the last run was stopped before it had finished
        return f"The next learning step comes {progress.describe_next_step()}."
    if is_held(workspace.db, TRAINING):  # its gate needs the champion to stay the same
        return "Learning waits until the training has ended."

    from pcl.services.training.learning.learn import learn_from_decisions  # slow to import

    return str(learn_from_decisions(workspace))
