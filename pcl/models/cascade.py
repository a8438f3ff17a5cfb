"""The scoring cascade, which saves time by running the full ensemble only on texts that may be flagged.

1. A small network reads every text, whole or sentence by sentence, and clears the obviously clean ones.
   A word filter spares it the plainest passages.
2. The remaining texts are tagged. The ensemble's best member rechecks the passages that the small network
   scored highest, and clears some more.
3. The full ensemble scores the rest.

Stages 1 and 2 together are called the screen. A sample of the cleared texts, the spot checks, goes to the
full ensemble anyway, to measure how many flags the screen misses.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pcl.models.artifact.network import SavedNetwork
from pcl.models.device import Device
from pcl.models.ensemble import Ensemble
from pcl.models.predictor import Predictor
from pcl.records.scores import Score
from pcl.records.tags import Document, TagFailure
from pcl.stats.arrays import Floats
from pcl.stats.calibration import Calibration
from pcl.stats.word_filter import WordFilter
from pcl.text.canonical import Canonical
from pcl.text.sentences import split_passages
from pcl.text.words import fingerprint, has_words

SPOT_CHECK_RATE = 0.01

# Stored calibrations and cuts depend on these two.
_RECHECK_MARGIN = 1.0  # stage 2 reads the passages whose logit is this near the text's highest
_MEMBER_WEIGHT = 2 / 3  # the best member's share of stage 2's logit; the rest is the small network's


class Suspect(NamedTuple):
    """Stage 1's result for a text: its highest logit, and the passages that stage 2 should read."""

    logit: float
    passages: list[Canonical]


class Stage(NamedTuple):
    """A stage clears the texts whose calibrated probability is below its cut."""

    calibration: Calibration
    cut: float

    def clear(self, texts: Iterable[str], logits: Floats) -> dict[str, Score]:
        pairs = zip(texts, self.calibration(logits).tolist(), strict=True)
        return {
            text: Score(chance, flagged=False, stage="screen") for text, chance in pairs if chance < self.cut
        }


@dataclass(frozen=True)
class Screen:
    network: SavedNetwork
    word_filter: WordFilter | None
    first: Stage
    second: Stage | None  # None if the ensemble has one member, or the version's format is below 7

    def clear(
        self,
        texts: Sequence[str],
        ensemble: Ensemble,
        tag_texts: Callable[[Sequence[str]], list[Document | TagFailure]],
    ) -> dict[str, Score]:
        """Return the texts that either stage clears, with their scores."""
        found = find_suspects(self.network, self.word_filter, texts, ensemble.device)
        suspects = dict(zip(texts, found, strict=True))
        cleared = self.first.clear(texts, np.array([suspects[text].logit for text in texts]))
        if self.second:
            tagged = tag_texts([text for text in texts if text not in cleared])
            if documents := [result for result in tagged if isinstance(result, Document)]:
                remaining = [document.text for document in documents]
                chosen = [suspects[text] for text in remaining]
                logits = recheck_suspects(ensemble.networks[0], documents, chosen, ensemble.device)
                cleared |= self.second.clear(remaining, logits)
        return cleared


def find_suspects(
    network: Predictor, word_filter: WordFilter | None, texts: Sequence[str], device: Device
) -> list[Suspect]:
    """Run stage 1."""
    passages = [split_passages(text, network.options.sentences) for text in texts]
    by_text = network.score_passages(list(map(Document, texts)), passages, device, word_filter)
    suspects = []
    for parts, logits in zip(passages, by_text, strict=True):
        highest = max(logits)
        chosen = [parts[row] for row, logit in enumerate(logits) if logit >= highest - _RECHECK_MARGIN]
        suspects.append(Suspect(highest, chosen))
    return suspects


def recheck_suspects(
    member: Predictor, documents: Sequence[Document], suspects: Sequence[Suspect], device: Device
) -> Floats:
    """Run stage 2, and return its logit for each document."""
    by_text = member.score_passages(documents, [suspect.passages for suspect in suspects], device)
    by_member, by_screen = np.array(list(map(max, by_text))), np.array([each.logit for each in suspects])
    return np.asarray(_MEMBER_WEIGHT * by_member + (1 - _MEMBER_WEIGHT) * by_screen)


def run_cascade(
    texts: Iterable[str],
    ensemble: Ensemble,
    screen: Screen | None,
    tag_texts: Callable[[Sequence[str]], list[Document | TagFailure]],
) -> dict[str, Score]:
    """Return a score for each distinct text. Without a screen, the full ensemble scores every text.

    `tag_texts` adds the knowledge tags that the members need. It is slow, so it runs after stage 1, and at
    most once for each text.
    """
    tagged: dict[str, Document | TagFailure] = {}

    def tag_once(wanted: Sequence[str]) -> list[Document | TagFailure]:
        new = [text for text in wanted if text not in tagged]
        tagged.update(zip(new, tag_texts(new), strict=True))
        return [tagged[text] for text in wanted]

    distinct = dict.fromkeys(texts)
    unscored = {text: "the text has no words" for text in distinct if not has_words(text)}
    pending = [text for text in distinct if text not in unscored]
    cleared = screen.clear(pending, ensemble, tag_once) if screen and pending else {}

    results = tag_once([text for text in pending if text not in cleared or is_spot_check(text)])
    unscored |= {text: result.reason for text, result in tagged.items() if isinstance(result, TagFailure)}
    scores = {text: Score(not_scored_reason=reason) for text, reason in unscored.items()}
    if documents := [result for result in results if isinstance(result, Document)]:
        for document, score in zip(documents, ensemble.score(documents), strict=True):
            scores[document.text] = replace(score, spot_check=document.text in cleared)
    return cleared | scores


def is_spot_check(text: str) -> bool:
    """Return whether the text is a spot check. A hash of its words decides, so the answer never changes."""
    return int(fingerprint(text)[:8], 16) < SPOT_CHECK_RATE * 16**8
