"""A finished model's predictions on labelled paragraphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcl.communities import mentioned
from pcl.evaluation import Bools, Floats, truth_of
from pcl.evaluation.metrics import Metrics, measure
from pcl.records import Label


class CommunityErrors(NamedTuple):
    community: str
    false_positives: int
    false_negatives: int
    positives: int
    texts: int


@dataclass(frozen=True)
class Predictions:
    version: str
    labels: Sequence[Label]
    probabilities: Floats
    threshold: float
    f1_by_size: list[float]  # of the best member, the best two, and so on

    @property
    def truth(self) -> Bools:
        return truth_of(self.labels)

    @property
    def flags(self) -> Bools:
        return self.probabilities >= self.threshold

    def metrics(self) -> Metrics:
        return measure(self.truth, self.probabilities, self.flags)

    def errors_by_community(self) -> list[CommunityErrors]:
        """UTSA's Table 3. A label that names no community counts for those its text mentions."""
        named = [
            [each.community] if each.community else mentioned(each.text) or ["none"] for each in self.labels
        ]
        truth, flags = self.truth, self.flags
        rows = []
        for community in sorted({name for names in named for name in names}):
            inside = np.array([community in names for names in named])
            kinds = (flags & ~truth, truth & ~flags, truth, inside)
            rows.append(CommunityErrors(community, *(int((inside & kind).sum()) for kind in kinds)))
        return rows

    def worst(self, *, missed: bool, count: int = 10) -> list[tuple[float, Label]]:
        """The misses with the lowest probability, or the false flags with the highest."""
        rows = np.flatnonzero((self.truth == missed) & (self.flags != missed)).tolist()
        ranked = sorted(rows, key=lambda row: self.probabilities[row], reverse=not missed)
        return [(float(self.probabilities[row]), self.labels[row]) for row in ranked[:count]]
