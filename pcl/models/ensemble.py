"""Score tagged documents with an ensemble: its member networks, calibration and threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pcl.models.device import Device
from pcl.models.network import Network
from pcl.records.scores import Score
from pcl.records.tags import Document
from pcl.stats.arrays import Floats, Logits
from pcl.stats.calibration import Calibration, pool_draws
from pcl.stats.pooling import combine_logits, split_words_by_text
from pcl.stats.reasons import Reasons
from pcl.text.quotation import is_quoted

# A raw logit this near the threshold is recomputed in full precision, because mixed-precision rounding varies
# with the batch. benchmarks/batch_noise.py measures by how much.
CLOSE_CALL = 0.25


@dataclass(frozen=True)
class Ensemble:
    networks: Sequence[Network]
    rounds: int
    calibration: Calibration
    threshold: float
    device: Device
    reasons: Reasons = field(default_factory=Reasons)

    def score(self, documents: Sequence[Document], best: Logits | None = None) -> list[Score]:
        """Return a score for each document, with the reasons for each flag."""
        return self.explain_scores([document.text for document in documents], self.logits(documents, best))

    def predict_with_best_member(self, documents: Sequence[Document]) -> Logits:
        """Run only the best member. Pass the result as `best` to other methods to avoid running it twice."""
        return self.networks[0].predict(documents, self.rounds, self.device)

    def logits(self, documents: Sequence[Document], best: Logits | None = None) -> Logits:
        """Return the members' combined outputs.

        A text near the threshold is recomputed alone in full precision, so that its batch can't change the
        decision.
        """
        outputs = self.predict_on(self.device, documents, best)
        if all(network.runs_in_int8(self.device) for network in self.networks):
            return outputs  # int8 runs each text alone, so batching had no effect
        logits = pool_draws(outputs.draws)
        low, high = self.calibration(logits - CLOSE_CALL), self.calibration(logits + CLOSE_CALL)
        for row in np.flatnonzero((low <= self.threshold) & (self.threshold <= high)).tolist():
            outputs.draws[row] = self.predict_on(self.device.exact(), [documents[row]]).draws[0]
        return outputs

    def predict_on(self, device: Device, documents: Sequence[Document], best: Logits | None = None) -> Logits:
        """Run the members on `device`, and combine their outputs."""
        known = [best] if best else []
        rest = [network.predict(documents, self.rounds, device) for network in self.networks[len(known) :]]
        return combine_logits(known + rest)

    def decide(self, draws: Floats) -> list[Score]:
        """Turn draws, [texts, members * rounds], into probabilities, uncertainties and flags."""
        probabilities = self.calibration(pool_draws(draws)).tolist()
        several = draws.shape[1] > 1
        spreads = self.calibration(draws).std(axis=1).tolist() if several else [None] * len(draws)
        return [
            Score(p, spread, p >= self.threshold, stage="ensemble")
            for p, spread in zip(probabilities, spreads, strict=True)
        ]

    def explain_scores(self, texts: Sequence[str], logits: Logits) -> list[Score]:
        """Turn outputs into scores, and add categories and highlights to each flag."""
        scores, words = self.decide(logits.draws), split_words_by_text(logits, texts)
        for row, text in enumerate(texts):
            if scores[row].flagged:
                highlights = self.reasons.highlights(text, words[row])
                scores[row] = replace(
                    scores[row],
                    categories=self.reasons.choose_categories(logits.categories[row]),
                    highlights=highlights,
                    quoted=is_quoted(text, highlights) if highlights else None,
                )
        return scores
