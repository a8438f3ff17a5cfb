"""Draw batches of augmented training texts, with targets for each text and each token."""

import random
from collections.abc import Iterator
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from bundle import corpus
from bundle.augment import Example, surround, swap_names
from pcl.chunks import chunks
from pcl.config.recipes.schema import Roberta
from pcl.models.batches import Batch, collate
from pcl.models.inputs import Reader
from pcl.records.labels import CATEGORIES, Label
from pcl.records.tags import Document
from pcl.stats.reasons import mark_words_in_spans
from pcl.text.words import find_word_spans

SENTENCE_SHARE = 0.2  # of the paragraphs, whose sentences are also learnt one by one
HARD_WEIGHT = 1.5
MOST_CHARACTERS = 750  # longer paragraphs are slow to train on


def make_examples(labels: list[Label], options: Roberta, rng: random.Random) -> list[Example]:
    split = [label for label in labels if rng.random() < SENTENCE_SHARE]
    labels = labels + [sentence for label in split for sentence in corpus.label_sentences(label)]
    return [_make_example(label, options) for label in labels if len(label.text) < MOST_CHARACTERS]


def draw_batches(
    general: list[Example],
    hard: list[Example],
    reader: Reader,
    size: int,
    surrounded_share: float,
    rng: random.Random,
) -> Iterator[tuple[Batch, Tensor, Tensor]]:
    """Yield batches without end.

    Of the general texts, patronizing ones are drawn over four times as often as clean ones. Hard texts are
    drawn more often still, whatever their grade.
    """
    examples = general + hard
    by_grade = [0.1 + max(example.targets[0], 0.015) ** 0.5 for example in general]
    weights = list(accumulate(by_grade + [HARD_WEIGHT] * len(hard)))
    clean = [example for example in examples if example.targets[0] < 0.03]
    neutral = [example for example in clean if 30 < len(example.text) < 180 and example.text.endswith(".")]
    while True:
        drawn = [swap_names(each, rng) for each in rng.choices(examples, cum_weights=weights, k=8 * size)]
        for number in range(round(surrounded_share * len(drawn))):
            drawn[number] = surround(drawn[number], neutral, rng)
        batches = list(chunks(sorted(drawn, key=lambda example: len(example.text)), size))
        rng.shuffle(batches)
        yield from (_collate(batch, reader) for batch in batches)


def _make_example(label: Label, options: Roberta) -> Example:
    categories = [0.95 if name in (label.categories or ()) else 0.001 for name in CATEGORIES]
    marks = np.zeros(len(label.text))
    words = zip(find_word_spans(label.text), mark_words_in_spans(label.text, label.spans), strict=True)
    for (start, end), is_marked in words:
        marks[max(0, start - 1) : end + 1] = is_marked
    return Example(label.text, np.array([options.target(label.grade), *categories]), marks)


def _collate(examples: list[Example], reader: Reader) -> tuple[Batch, Tensor, Tensor]:
    """Return the batch, its targets [texts, 1 + categories], and its token targets [texts, tokens]."""
    windows = [own[0] for own in reader.windows([Document(example.text) for example in examples])]
    batch = collate(windows, "cpu")
    tokens = torch.zeros(batch.ids.shape)
    for row, (example, window) in enumerate(zip(examples, windows, strict=True)):
        marks = [example.marks[place.stop - 1] if place.stop else 0 for place in window.places()]
        tokens[row, : len(marks)] = torch.tensor(marks)
    return batch, torch.tensor(np.array([example.targets for example in examples])).float(), tokens
