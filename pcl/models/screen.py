"""The screen: a small network that clears plainly clean texts, so that the ensemble need not read them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pcl.evaluation import Floats
from pcl.evaluation.calibration import Calibration
from pcl.models.device import Device
from pcl.models.network import Network
from pcl.records import Document
from pcl.text import fingerprint

SPOT_CHECK_RATE = 0.01


@dataclass(frozen=True)
class Screen:
    """Clears a text whose probability is under `cut`."""

    network: Network
    calibration: Calibration
    cut: float
    device: Device

    def probabilities(self, texts: Sequence[str]) -> Floats:
        return self.calibration(self.network.predict(list(map(Document, texts)), 0, self.device).plain)


def is_spot_check(text: str) -> bool:
    """Drawn by a hash of the words, so that a text takes the same way whenever it is scored."""
    return int(fingerprint(text)[:8], 16) < SPOT_CHECK_RATE * 16**8
