"""The screen, which clears plainly clean texts so that the whole ensemble need not read them.

A small network reads every text. The best member then has a look at those that it lets through.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from pcl.models.device import Device
from pcl.models.ensemble import Ensemble
from pcl.models.network import Network
from pcl.records.tags import Document
from pcl.stats.arrays import Logits
from pcl.stats.calibration import Calibration
from pcl.text.words import fingerprint

SPOT_CHECK_RATE = 0.01
_SURE = 0.9


@dataclass(frozen=True)
class Screen:
    """Each stage gives the texts that it clears, with its own probability for each."""

    network: Network
    calibration: Calibration
    cut: float
    device: Device
    first_calibration: Calibration | None  # of the best member alone, where there are others

    def cleared(self, texts: Sequence[str]) -> dict[str, float]:
        """Those that the small network puts under `cut`."""
        logits = self.network.predict(list(map(Document, texts)), 0, self.device).plain
        found = zip(texts, self.calibration(logits).tolist(), strict=True)
        return {text: probability for text, probability in found if probability < self.cut}

    def cleared_by_first(self, ensemble: Ensemble, texts: Sequence[str], first: Logits) -> dict[str, float]:
        """Those that would be no flags even if all other members were sure."""
        if not self.first_calibration:
            return {}
        count, probabilities = len(ensemble.networks), self.first_calibration(first.plain)
        at_most = ensemble.calibration(logit((expit(first.plain) + (count - 1) * _SURE) / count))
        rows = np.flatnonzero(np.maximum(at_most, probabilities) < ensemble.threshold).tolist()
        return {texts[row]: float(probabilities[row]) for row in rows}


def is_spot_check(text: str) -> bool:
    """Drawn by a hash of the words, so that a text takes the same way whenever it is scored."""
    return int(fingerprint(text)[:8], 16) < SPOT_CHECK_RATE * 16**8
