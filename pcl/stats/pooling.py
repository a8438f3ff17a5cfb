"""Putting together what several members say."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pcl.records.labels import Label
from pcl.stats.arrays import Bools, Floats, Logits, truth_of
from pcl.stats.calibration import pooled
from pcl.text.words import word_places


def combined(members: Sequence[Logits]) -> Logits:
    """On the same texts: draws side by side, and the mean of the rest over the members that have it."""

    def mean(arrays: list[Floats]) -> Floats:
        return np.asarray(np.mean([each for each in arrays if each.size] or arrays, axis=0))

    return Logits(
        plain=mean([member.plain for member in members]),
        draws=np.hstack([member.draws for member in members]),
        categories=mean([member.categories for member in members]),
        words=mean([member.words for member in members]),
    )


def words_by_text(logits: Logits, texts: Sequence[str]) -> list[Floats]:
    return np.split(logits.words, np.cumsum([len(word_places(text)) for text in texts])[:-1])


def taken(logits: Logits, texts: Sequence[str], rows: list[int]) -> Logits:
    """Of some of the texts."""
    words = words_by_text(logits, texts)
    kept = np.concatenate([np.empty(0), *(words[row] for row in rows)])
    return Logits(logits.plain[rows], logits.draws[rows], logits.categories[rows], kept)


@dataclass(frozen=True)
class OutOfFold:
    """Validation labels, fold by fold, each with what the members that left it out say of it."""

    folds: list[tuple[Sequence[Label], Logits]]

    @classmethod
    def gather(cls, members: Iterable[tuple[Sequence[Label], Logits]]) -> Self:
        by_fold = defaultdict(list)
        for labels, logits in members:
            by_fold[tuple(labels)].append(logits)
        return cls([(labels, combined(found)) for labels, found in by_fold.items()])

    @property
    def labels(self) -> list[Label]:
        return [label for labels, _ in self.folds for label in labels]

    @property
    def truth(self) -> Bools:
        return truth_of(self.labels)

    @property
    def logits(self) -> Floats:
        return np.concatenate([pooled(found.draws) for _, found in self.folds])
