"""Members, calibration and a threshold: from documents to scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pcl.evaluation import Floats
from pcl.evaluation.calibration import Calibration, pooled
from pcl.models.device import Device
from pcl.models.network import Network
from pcl.records import Document, Score

# Mixed precision moves a raw logit, differently from batch to batch. benchmarks/batch_noise.py says how far.
CLOSE_CALL = 0.25


@dataclass(frozen=True)
class Ensemble:
    networks: Sequence[Network]
    rounds: int
    calibration: Calibration
    threshold: float
    device: Device

    def score(self, documents: Sequence[Document]) -> list[Score]:
        return self.decide(self.draws(documents))

    def draws(self, documents: Sequence[Document]) -> Floats:
        """Raw logits, [documents, members * rounds].

        A close call is worked out again alone and in full precision, so its batch can't tip the decision.
        """
        draws = self.draws_on(self.device, documents)
        logits = pooled(draws)
        low, high = self.calibration(logits - CLOSE_CALL), self.calibration(logits + CLOSE_CALL)
        for row in np.flatnonzero((low <= self.threshold) & (self.threshold <= high)).tolist():
            draws[row] = self.draws_on(self.device.exact(), [documents[row]])[0]
        return draws

    def decide(self, draws: Floats) -> list[Score]:
        probabilities = self.calibration(pooled(draws)).tolist()
        several = draws.shape[1] > 1
        spreads = self.calibration(draws).std(axis=1).tolist() if several else [None] * len(draws)
        return [
            Score(p, spread, p >= self.threshold, stage="ensemble")
            for p, spread in zip(probabilities, spreads, strict=True)
        ]

    def draws_on(self, device: Device, documents: Sequence[Document]) -> Floats:
        return np.hstack([network.predict(documents, self.rounds, device).draws for network in self.networks])
