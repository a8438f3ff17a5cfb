"""Score tagged documents with an ensemble: its member networks, calibration and threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pcl.models.device import Device
from pcl.models.network import Network
from pcl.records.scores import Score
from pcl.records.tags import Document
from pcl.stats.adjustment import Adjustment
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
    adjustment: Adjustment | None = None  # what a learnt version has learnt from the desk's decisions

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
        bounds = self.calibration(logits[:, None] + [-CLOSE_CALL, CLOSE_CALL])
        low, high = self.adjust(bounds, [document.text for document in documents], outputs.vectors).T
        for row in np.flatnonzero((low <= self.threshold) & (self.threshold <= high)).tolist():
            exact = self.predict_on(self.device.exact(), [documents[row]])
            outputs.draws[row], outputs.vectors[row] = exact.draws[0], exact.vectors[0]
        return outputs

    def predict_on(self, device: Device, documents: Sequence[Document], best: Logits | None = None) -> Logits:
        """Run the members on `device`, and combine their outputs."""
        known = [best] if best else []
        rest = [network.predict(documents, self.rounds, device) for network in self.networks[len(known) :]]
        return combine_logits(known + rest)

    def adjust(self, probabilities: Floats, texts: Sequence[str], vectors: Floats) -> Floats:
        """Apply the adjustment, if there is one, to any number of probabilities a text: [texts, columns]."""
        if self.adjustment is None:
            return probabilities
        shifts = self.adjustment.compute_shifts(texts, vectors)
        return self.adjustment.apply_shifts(probabilities, shifts[:, None])

    def decide(self, texts: Sequence[str], logits: Logits) -> list[Score]:
        """Turn the draws, [texts, members * rounds], into probabilities, uncertainties and flags."""
        pooled_and_draws = self.calibration(np.column_stack([pool_draws(logits.draws), logits.draws]))
        pooled, draws = np.hsplit(self.adjust(pooled_and_draws, texts, logits.vectors), [1])
        probabilities = pooled[:, 0].tolist()
        spreads = draws.std(axis=1).tolist() if draws.shape[1] > 1 else [None] * len(draws)
        return [
            Score(p, spread, p >= self.threshold, stage="ensemble")
            for p, spread in zip(probabilities, spreads, strict=True)
        ]

    def explain_scores(self, texts: Sequence[str], logits: Logits) -> list[Score]:
        """Turn outputs into scores, and add categories and highlights to each flag."""
        scores, words = self.decide(texts, logits), split_words_by_text(logits, texts)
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
