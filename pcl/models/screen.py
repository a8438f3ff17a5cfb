"""The screen, which clears plainly clean texts so that the whole ensemble need not read them.

A small network reads every text. The best member then has a look at those that it lets through.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from scipy.special import expit, logit

from pcl.evaluation import Floats
from pcl.evaluation.calibration import Calibration
from pcl.models.device import Device
from pcl.models.ensemble import Ensemble
from pcl.models.network import Network
from pcl.records import Document
from pcl.text import fingerprint

SPOT_CHECK_RATE = 0.01
_SURE = 0.9


@dataclass(frozen=True)
class Screen:
    """Clears a text whose probability is under `cut`."""

    network: Network
    calibration: Calibration
    cut: float
    device: Device

    def probabilities(self, texts: Sequence[str]) -> Floats:
        return self.calibration(self.network.predict(list(map(Document, texts)), 0, self.device).plain)


def cleared_by_first(
    ensemble: Ensemble, alone: Calibration, documents: Sequence[Document]
) -> dict[str, float]:
    """The texts that would be no flags even if all other members were sure, with the first's probability."""
    count, (slope, intercept) = len(ensemble.networks), astuple(ensemble.calibration)
    needed = count * expit((logit(ensemble.threshold) - intercept) / slope) - (count - 1) * _SURE
    if count == 1 or needed <= 0 or not documents:
        return {}
    logits = ensemble.networks[0].predict(documents, 0, ensemble.device).plain
    probabilities = alone(logits)
    rows = np.flatnonzero((expit(logits) < needed) & (probabilities < ensemble.threshold)).tolist()
    return {documents[row].text: float(probabilities[row]) for row in rows}


def is_spot_check(text: str) -> bool:
    """Drawn by a hash of the words, so that a text takes the same way whenever it is scored."""
    return int(fingerprint(text)[:8], 16) < SPOT_CHECK_RATE * 16**8
