"""Members, calibration and a threshold: from documents to scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pcl.models.device import Device
from pcl.models.network import Network
from pcl.records.scores import Score
from pcl.records.tags import Document
from pcl.stats.arrays import Floats, Logits
from pcl.stats.calibration import Calibration, pooled
from pcl.stats.pooling import combined, words_by_text
from pcl.stats.reasons import Reasons
from pcl.text.communities import mentioned
from pcl.text.quotation import is_quoted

# Mixed precision moves a raw logit, differently from batch to batch. benchmarks/batch_noise.py says how far.
CLOSE_CALL = 0.25


@dataclass(frozen=True)
class Ensemble:
    networks: Sequence[Network]
    rounds: int
    calibration: Calibration
    threshold: float
    device: Device
    reasons: Reasons = field(default_factory=Reasons)

    def score(self, documents: Sequence[Document], first: Logits | None = None) -> list[Score]:
        return self.explained([document.text for document in documents], self.logits(documents, first))

    def first(self, documents: Sequence[Document]) -> Logits:
        """What the best member says. Passed on as `first`, it is not worked out again."""
        return self.networks[0].predict(documents, self.rounds, self.device)

    def logits(self, documents: Sequence[Document], first: Logits | None = None) -> Logits:
        """A close call is worked out again alone and in full precision, so its batch can't tip it."""
        found = self.logits_on(self.device, documents, first)
        if all(network.runs_in_int8(self.device) for network in self.networks):
            return found  # there were no batches
        logits = pooled(found.draws)
        low, high = self.calibration(logits - CLOSE_CALL), self.calibration(logits + CLOSE_CALL)
        for row in np.flatnonzero((low <= self.threshold) & (self.threshold <= high)).tolist():
            found.draws[row] = self.logits_on(self.device.exact(), [documents[row]]).draws[0]
        return found

    def logits_on(self, device: Device, documents: Sequence[Document], first: Logits | None = None) -> Logits:
        known = [first] if first else []
        rest = [network.predict(documents, self.rounds, device) for network in self.networks[len(known) :]]
        return combined(known + rest)

    def decide(self, draws: Floats) -> list[Score]:
        probabilities = self.calibration(pooled(draws)).tolist()
        several = draws.shape[1] > 1
        spreads = self.calibration(draws).std(axis=1).tolist() if several else [None] * len(draws)
        return [
            Score(p, spread, p >= self.threshold, stage="ensemble")
            for p, spread in zip(probabilities, spreads, strict=True)
        ]

    def explained(self, texts: Sequence[str], logits: Logits) -> list[Score]:
        """Scores, with the reasons for each flag."""
        scores, words = self.decide(logits.draws), words_by_text(logits, texts)
        for row, text in enumerate(texts):
            if scores[row].flagged:
                highlights = self.reasons.highlights(text, words[row])
                scores[row] = replace(
                    scores[row],
                    categories=self.reasons.categories_of(logits.categories[row]),
                    highlights=highlights,
                    quoted=is_quoted(text, highlights) if highlights else None,
                    communities=tuple(mentioned(text)),
                )
        return scores
