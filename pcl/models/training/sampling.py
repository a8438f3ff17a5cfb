"""Choose and batch the examples of each epoch."""

import random
from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np

from pcl.chunks import chunks
from pcl.config.recipes.schema import Member
from pcl.models.training.targets import Examples
from pcl.stats.arrays import Floats

REPLAY_PARTS = 2  # each epoch takes the next of this many parts of the replayed texts

_BATCHES_PER_BUCKET = 40


def count_negatives(options: Member, positives: int, negatives: int) -> int:
    """Return how many of the negatives an epoch takes."""
    ratio = options.negatives_per_positive
    return negatives if ratio == "all" else min(negatives, round(ratio * positives))


class Sampler:
    """Gives each epoch every positive, a fresh sample of negatives, and part of the replayed texts.

    Hard negatives are sampled more often, so fewer steps are spent on easy paragraphs. Their loss is
    down-weighted by the same factor (inverse-probability weighting), so the sampling adds no bias.
    """

    def __init__(self, options: Member, examples: Examples, lengths: Sequence[int]) -> None:
        self.lengths, self.rng = lengths, random.Random(options.seed)
        self.size = options.batch_size * options.accumulate
        truth = examples.truth
        labelled = len(truth) - examples.replayed
        self.positives = np.flatnonzero(truth).tolist()
        self.negatives = np.flatnonzero(~truth[:labelled]).tolist()
        self.wanted = count_negatives(options, len(self.positives), len(self.negatives))
        self.replay = cycle(self.rng.sample(range(labelled, len(truth)), examples.replayed))
        self.replay_size = examples.replayed // REPLAY_PARTS
        self.weights = np.ones(len(truth))
        self.chances: Floats | None = None
        if options.hard_negatives and 0 < self.wanted < len(self.negatives):
            hardness = (_estimate_hardness(examples) + examples.targets(options))[self.negatives]
            boost = 1 - options.hard_negatives + options.hard_negatives * hardness / hardness.mean()
            uniform_chance = self.wanted / len(self.negatives)
            self.chances = np.minimum(1, uniform_chance * boost)
            self.wanted = max(1, int(self.chances.sum() - 1e-6))
            self.weights[self.negatives] = uniform_chance / self.chances

    def epoch(self) -> list[list[int]]:
        """Return the rows of each step, in shuffled order. The texts of one step have similar lengths."""
        rows = self.positives + self._sample_negatives() + list(islice(self.replay, self.replay_size))
        self.rng.shuffle(rows)
        steps = [
            step
            for bucket in chunks(rows, self.size * _BATCHES_PER_BUCKET)
            for step in chunks(sorted(bucket, key=self.lengths.__getitem__), self.size)
        ]
        self.rng.shuffle(steps)
        return steps

    def _sample_negatives(self) -> list[int]:
        if self.chances is None:
            return self.rng.sample(self.negatives, self.wanted)
        # Systematic sampling gives each row its own probability, and every epoch the same length.
        order = self.rng.sample(range(len(self.negatives)), len(self.negatives))
        cumulative = np.cumsum(self.chances[order])
        picks = np.searchsorted(cumulative, self.rng.random() + np.arange(self.wanted), side="right")
        return [self.negatives[order[pick]] for pick in picks.clip(max=len(order) - 1)]


def _estimate_hardness(examples: Examples) -> Floats:
    """Return each text's probability from a TF-IDF model, regularized so that it can't memorize texts."""
    # Slow to import, and scoring has no use for them.
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    texts = [label.text for label in examples.labels]
    counts = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+|\S").fit_transform(texts)
    model = LogisticRegression(C=1.0, solver="liblinear", random_state=0).fit(counts, examples.truth)
    return np.asarray(model.predict_proba(counts)[:, 1])
