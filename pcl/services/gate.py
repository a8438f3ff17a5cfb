"""The gate: a new version takes the champion's place only on evidence from the holdout."""

from dataclasses import dataclass

from pcl.evaluation.significance import share_of_wins
from pcl.services.evaluate import predict_holdout
from pcl.services.labels import holdout_labels
from pcl.services.promotion import promote
from pcl.services.registry import champion
from pcl.services.workspace import Workspace

MIN_PER_CLASS = 20
MIN_SHARE_OF_WINS = 0.9


@dataclass(frozen=True)
class Verdict:
    version: str
    promoted: bool
    reason: str

    def __str__(self) -> str:
        if self.promoted:
            return f"Version {self.version} is now champion: {self.reason}."
        return (
            f"Version {self.version} is registered, but the champion stays: {self.reason}. "
            f"`pcl models promote {self.version}` overrides this."
        )


def face_gate(workspace: Workspace, version: str) -> Verdict:
    verdict = Verdict(version, *_judge(workspace, version))
    if verdict.promoted:
        promote(workspace, version, verdict.reason)
    return verdict


def _judge(workspace: Workspace, version: str) -> tuple[bool, str]:
    if (reigning := champion(workspace)) is None:
        return True, "it is the first"
    truth = [label.positive for label in holdout_labels(workspace)]
    if min(truth.count(True), truth.count(False)) < MIN_PER_CLASS:
        return False, (
            f"comparing them needs {MIN_PER_CLASS} patronizing and {MIN_PER_CLASS} other paragraphs in the "
            f"holdout, and there are {truth.count(True)} and {truth.count(False)}"
        )
    ours, theirs = predict_holdout(workspace, version), predict_holdout(workspace, reigning)
    wins = share_of_wins(ours.truth, ours.probabilities, theirs.probabilities)
    return wins >= MIN_SHARE_OF_WINS, (
        f"its average precision on the holdout is {ours.metrics().average_precision:.3f} against "
        f"{theirs.metrics().average_precision:.3f}, and higher in {wins:.0%} of resamples "
        f"({MIN_SHARE_OF_WINS:.0%} are needed)"
    )
