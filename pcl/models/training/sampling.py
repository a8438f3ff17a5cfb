"""Which examples an epoch sees."""

import random
from collections.abc import Sequence

import numpy as np

from pcl.chunks import chunks
from pcl.config.recipes.schema import Member
from pcl.models.training.targets import Examples
from pcl.stats.arrays import Floats

_BATCHES_A_BUCKET = 40


class Sampler:
    """Every positive and a fresh sample of negatives.

    A hard negative is drawn more often and weighs that much less, so the loss is the same on average, and
    fewer steps go to paragraphs that teach nothing.
    """

    def __init__(self, options: Member, examples: Examples, lengths: Sequence[int]) -> None:
        self.lengths, self.rng = lengths, random.Random(options.seed)
        self.size = options.batch_size * options.accumulate
        truth = examples.truth
        self.positives, self.negatives = np.flatnonzero(truth).tolist(), np.flatnonzero(~truth).tolist()
        self.wanted = len(self.negatives)
        if options.negatives_per_positive != "all":
            self.wanted = min(self.wanted, round(options.negatives_per_positive * len(self.positives)))
        self.weights = np.ones(len(truth))
        self.chances: Floats | None = None
        if options.hard_negatives and 0 < self.wanted < len(self.negatives):
            hardness = (_likeness_to_positives(examples) + examples.targets(options))[~truth]
            appeal = 1 - options.hard_negatives + options.hard_negatives * hardness / hardness.mean()
            even = self.wanted / len(self.negatives)
            self.chances = np.minimum(1, even * appeal)
            self.wanted = max(1, int(self.chances.sum() - 1e-6))
            self.weights[~truth] = even / self.chances

    def epoch(self) -> list[list[int]]:
        """Steps in shuffled order, each with rows of like length."""
        rows = self.positives + self._negatives()
        self.rng.shuffle(rows)
        steps = [
            step
            for bucket in chunks(rows, self.size * _BATCHES_A_BUCKET)
            for step in chunks(sorted(bucket, key=self.lengths.__getitem__), self.size)
        ]
        self.rng.shuffle(steps)
        return steps

    def _negatives(self) -> list[int]:
        if self.chances is None:
            return self.rng.sample(self.negatives, self.wanted)
        # Systematic sampling: each row has its own chance, and every epoch is as long as the first.
        order = self.rng.sample(range(len(self.negatives)), len(self.negatives))
        reach = np.cumsum(self.chances[order])
        picks = np.searchsorted(reach, self.rng.random() + np.arange(self.wanted), side="right")
        return [self.negatives[order[pick]] for pick in picks.clip(max=len(order) - 1)]


def _likeness_to_positives(examples: Examples) -> Floats:
    """By a word-count model, held back so strongly that it can't learn single texts by heart."""
    # Slow to import, and scoring has no use for them.
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    counts = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+|\S").fit_transform(
        label.text for label in examples.labels
    )
    model = LogisticRegression(C=1.0, solver="liblinear", random_state=0).fit(counts, examples.truth)
    return np.asarray(model.predict_proba(counts)[:, 1])
