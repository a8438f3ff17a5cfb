"""The scoring cascade, which saves time by running the full ensemble only on texts that may be flagged.

1. A small network reads every text and clears the obviously clean ones.
2. The remaining texts are tagged. The ensemble's best member reads them and clears some more.
3. The full ensemble scores the rest.

Stages 1 and 2 together are called the screen. A sample of the cleared texts, the spot checks, goes to the
full ensemble anyway, to measure how many flags the screen misses.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from pcl.models.artifact.network import SavedNetwork
from pcl.models.device import Device
from pcl.models.ensemble import Ensemble
from pcl.records.scores import Score
from pcl.records.tags import Document, TagFailure
from pcl.stats.arrays import Logits
from pcl.stats.calibration import Calibration
from pcl.stats.pooling import select_rows
from pcl.text.words import fingerprint, has_words

SPOT_CHECK_RATE = 0.01
_WORST_CASE_PROBABILITY = 0.9  # what stage 2 assumes that each of the other members would predict


@dataclass(frozen=True)
class Screen:
    """The first two stages of the cascade. Each returns the texts that it clears, with their scores."""

    network: SavedNetwork
    calibration: Calibration
    cut: float
    device: Device
    best_member_calibration: Calibration | None  # None if the ensemble has only one member

    def clear_by_small_network(self, texts: Sequence[str]) -> dict[str, Score]:
        """Clear the texts whose probability from the small network is below `cut`."""
        logits = self.network.predict(list(map(Document, texts)), 0, self.device).plain
        pairs = zip(texts, self.calibration(logits).tolist(), strict=True)
        return {text: _make_cleared_score(chance) for text, chance in pairs if chance < self.cut}

    def clear_by_best_member(self, ensemble: Ensemble, texts: list[str], best: Logits) -> dict[str, Score]:
        """Clear the texts that would stay below the threshold even if every other member predicted 90%."""
        if not self.best_member_calibration:
            return {}
        count, probabilities = len(ensemble.networks), self.best_member_calibration(best.plain)
        worst_case_mean = (expit(best.plain) + (count - 1) * _WORST_CASE_PROBABILITY) / count
        at_most = np.maximum(ensemble.calibration(logit(worst_case_mean)), probabilities)
        adjusted = ensemble.adjust(np.column_stack([at_most, probabilities]), texts, best.vectors)
        at_most, probabilities = adjusted.T
        # If the best member predicts more than 90% itself, the others may well do so too.
        is_bounded = expit(best.plain) < _WORST_CASE_PROBABILITY
        rows = np.flatnonzero(is_bounded & (at_most < ensemble.threshold)).tolist()
        return {texts[row]: _make_cleared_score(float(probabilities[row])) for row in rows}


def run_cascade(
    texts: Iterable[str],
    ensemble: Ensemble,
    screen: Screen | None,
    tag_texts: Callable[[Sequence[str]], list[Document | TagFailure]],
) -> dict[str, Score]:
    """Return a score for each distinct text. Without a screen, the full ensemble scores every text.

    `tag_texts` adds the knowledge tags that the members need. It is slow, so it runs after stage 1.
    """
    distinct = dict.fromkeys(texts)
    unscored = {text: "the text has no words" for text in distinct if not has_words(text)}
    pending = [text for text in distinct if text not in unscored]

    cleared = screen.clear_by_small_network(pending) if screen and pending else {}
    pending = [text for text in pending if text not in cleared or is_spot_check(text)]

    tagged = dict(zip(pending, tag_texts(pending), strict=True))
    unscored |= {text: result.reason for text, result in tagged.items() if isinstance(result, TagFailure)}
    documents = [result for result in tagged.values() if isinstance(result, Document)]
    pending = [document.text for document in documents]

    scores = {text: Score(not_scored_reason=reason) for text, reason in unscored.items()}
    if documents:
        best = ensemble.predict_with_best_member(documents)
        if screen:
            cleared |= screen.clear_by_best_member(ensemble, pending, best)
        if rows := [row for row, text in enumerate(pending) if text not in cleared or is_spot_check(text)]:
            by_ensemble = ensemble.score([documents[row] for row in rows], select_rows(best, pending, rows))
            for row, score in zip(rows, by_ensemble, strict=True):
                scores[pending[row]] = replace(score, spot_check=pending[row] in cleared)
    return cleared | scores


def is_spot_check(text: str) -> bool:
    """Return whether the text is a spot check. A hash of its words decides, so the answer never changes."""
    return int(fingerprint(text)[:8], 16) < SPOT_CHECK_RATE * 16**8


def _make_cleared_score(probability: float) -> Score:
    return Score(probability, flagged=False, stage="screen")
