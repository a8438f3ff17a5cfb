"""The gate: a new version takes the champion's place only on evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pcl.chunks import chunks
from pcl.db import scores
from pcl.evaluation import gate
from pcl.evaluation.gate import Check
from pcl.progress import progress
from pcl.services.labels.datasets import holdout_labels
from pcl.services.scoring.evaluate import predict
from pcl.services.scoring.model import Model
from pcl.services.versions.promotion import succeed
from pcl.services.versions.registry import champion
from pcl.services.versions.thresholds import inherited
from pcl.services.workspace import Workspace
from pcl.stats.arrays import truth_of
from pcl.stats.rates import Rate

RECENT_PARAGRAPHS = 5000
_ENOUGH_FLAGS = 100


@dataclass(frozen=True)
class Verdict:
    version: str
    promoted: bool
    reason: str
    checks: Sequence[Check] = ()

    def __str__(self) -> str:
        if self.promoted:
            return f"Version {self.version} is now champion: {self.reason}."
        return (
            f"Version {self.version} is registered, but the champion stays: {self.reason}. "
            f"`pcl models promote {self.version}` overrides this."
        )


def face_gate(workspace: Workspace, version: str) -> Verdict:
    if (reigning := champion(workspace)) == version:
        return Verdict(version, True, "it was promoted before")
    checks = list(_checks(workspace, version, reigning)) if reigning else []
    if failed := [check.finding for check in checks if not check.passed]:
        return Verdict(version, False, "; ".join(failed), checks)
    reason = checks[1].finding if checks else "it is the first"
    succeed(workspace, reigning, version, reason)
    return Verdict(version, True, reason, checks)


def _checks(workspace: Workspace, version: str, reigning: str) -> Iterator[Check]:
    """Both models get the same labels and news, each with the threshold that it would have as champion."""
    labels = holdout_labels(workspace)
    yield (enough := gate.enough_labels(truth_of(labels)))
    if not enough.passed:
        return
    handed_on = inherited(workspace, reigning, version)
    models = (
        Model(workspace, version, store_tags=True, threshold=handed_on[1] if handed_on else None),
        Model(workspace, reigning, store_tags=True),
    )
    ours, theirs = (predict(model, labels) for model in models)
    yield (better := gate.better_overall(ours, theirs))
    yield gate.no_community_worse(ours, theirs)
    if better.passed:  # the last check is the slowest
        yield gate.steady_volume(*_flag_rates(workspace, models))


def _flag_rates(workspace: Workspace, models: Sequence[Model]) -> list[Rate]:
    with workspace.db.read() as connection:
        texts = scores.latest_texts(connection, RECENT_PARAGRAPHS)
    flags, tried = [0] * len(models), 0
    with progress("Trying both on recent news", len(texts), "paragraphs") as bar:
        for page in chunks(texts, 256):
            for place, model in enumerate(models):
                flags[place] += sum(score.flagged is True for score in model.score(page))
            tried += len(page)
            bar.update(len(page))
            if max(flags) >= _ENOUGH_FLAGS:
                break
    return [Rate(count, tried) for count in flags]
