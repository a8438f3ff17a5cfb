"""Why a text was flagged: its categories and its words, with cuts fitted on validation labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, groupby
from typing import Self

import numpy as np

from pcl.records.labels import CATEGORIES, Label, Span
from pcl.records.scores import Highlight
from pcl.stats.arrays import Bools, Floats
from pcl.stats.calibration import Calibration
from pcl.stats.pooling import OutOfFold, words_by_text
from pcl.stats.thresholds import best_cut
from pcl.text.words import word_places


@dataclass(frozen=True)
class Reasons:
    """Holds only what the labels taught: after yes-or-no labels, nothing."""

    categories: dict[str, tuple[Calibration, float]] = field(default_factory=dict)
    word_cut: float | None = None

    @classmethod
    def fit(cls, validation: OutOfFold, flags: Bools) -> Self:
        return cls(dict(_category_cuts(validation, flags)), _word_cut(validation))

    def categories_of(self, logits: Floats) -> tuple[str, ...]:
        """Of a flag: the most likely one, and then any other that reaches its cut."""
        chances = {
            name: float(calibration(logits[CATEGORIES.index(name)]))
            for name, (calibration, _) in self.categories.items()
        }
        ranked = sorted(chances, key=lambda name: -chances[name])
        return (*ranked[:1], *(name for name in ranked[1:] if chances[name] >= self.categories[name][1]))

    def highlights(self, text: str, words: Floats) -> tuple[Highlight, ...]:
        """Runs of the words that reach the cut."""
        if self.word_cut is None or not words.size:
            return ()
        marked = zip(word_places(text), _prominence(words) >= self.word_cut, strict=True)
        runs = ([place for place, _ in run] for on, run in groupby(marked, key=lambda each: each[1]) if on)
        return tuple(Highlight(run[0][0], run[-1][1]) for run in runs)


def words_within(text: str, spans: Sequence[Span | Highlight]) -> Bools:
    """For each word, whether a span touches it."""
    inside = [
        any(span.start < end and start < span.end for span in spans) for start, end in word_places(text)
    ]
    return np.array(inside, dtype=bool)


def _prominence(words: Floats) -> Floats:
    """Each word beside the text's highest, smoothed so that phrases stay whole."""
    smooth = np.convolve(np.pad(words, 1, mode="edge"), [1, 2, 1], mode="valid")
    return np.asarray(smooth / max(smooth.max(), 1e-12))


def _word_cut(validation: OutOfFold) -> float | None:
    prominences, truths = [], []
    for labels, logits in validation.folds:
        for label, words in zip(labels, words_by_text(logits, [label.text for label in labels]), strict=True):
            if label.positive and label.spans and words.size:
                prominences.append(_prominence(words))
                truths.append(words_within(label.text, label.spans))
    return best_cut(np.concatenate(prominences), np.concatenate(truths).astype(float)) if truths else None


def _category_cuts(validation: OutOfFold, flags: Bools) -> Iterator[tuple[str, tuple[Calibration, float]]]:
    rows = [row for _, logits in validation.folds for row in logits.categories]
    known = [
        label.categories is not None and row.size > 0
        for label, row in zip(validation.labels, rows, strict=True)
    ]
    labels: list[Label] = list(compress(validation.labels, known))
    logits = np.array(list(compress(rows, known)))
    for column, name in enumerate(CATEGORIES):
        truth = np.array([name in (label.categories or ()) for label in labels])
        if truth.any():
            calibration = Calibration.fit(logits[:, column], truth)
            chances = calibration(logits[:, column])
            # Only a flag can be given a category, but every text can have one.
            yield name, (calibration, best_cut(chances * flags[known], chances))
