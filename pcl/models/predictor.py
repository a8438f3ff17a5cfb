"""Turn a network's outputs for windows into outputs for whole texts, in PyTorch and in int8 alike."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pcl.chunks import chunks
from pcl.config.recipes.schema import Member
from pcl.models.device import Device
from pcl.models.inputs import Reader, Window
from pcl.records.labels import CATEGORIES
from pcl.records.tags import Document
from pcl.stats.arrays import Bools, Floats, Logits
from pcl.stats.word_filter import WordFilter
from pcl.text.canonical import Canonical
from pcl.text.words import find_word_spans

HEAD_SIZE = 1 + len(CATEGORIES)  # the logit of patronizing language, then one for each category


class WindowOutputs(NamedTuple):
    logits: Floats  # [windows, HEAD_SIZE + rounds]: each dropout round appends its patronizing logit
    vectors: Floats  # [windows, width]: the input of the output layer
    tokens: dict[Window, Floats]  # the probability that each token is patronizing; empty with no span head


class Predictor(ABC):
    options: Member
    reader: Reader

    @abstractmethod
    def run_windows(self, windows: Sequence[Window], rounds: int, device: Device) -> WindowOutputs:
        """Run the network once without dropout, and then once for each round."""

    def predict(self, documents: Sequence[Document], rounds: int, device: Device) -> Logits:
        """Return the outputs for each document, with `rounds` dropout rounds."""
        by_document = self.reader.windows(documents)
        logits, tokens = self._run_texts(by_document, rounds, device)
        words: list[float] = []
        if tokens:
            for document, parts in zip(documents, by_document, strict=True):
                words += _average_by_word(document.text, {window: tokens[window] for window in parts})
        return logits._replace(words=np.array(words, dtype=float))

    def skim(self, documents: Sequence[Document], device: Device) -> Logits:
        """Predict in less time: with no dropout rounds, no words, and no separate windows for sentences."""
        return self._run_texts(self.reader.windows(documents, whole_only=True), 0, device)[0]

    def score_passages(
        self,
        documents: Sequence[Document],
        passages: Sequence[Sequence[Canonical]],
        device: Device,
        word_filter: WordFilter | None = None,
    ) -> list[list[float]]:
        """Return the logit, without dropout, of each of the given passages of each document.

        A passage that the word filter rules out gets the filter's estimate.
        """
        by_passage = self.reader.read_passages(documents, passages)
        logits, rows = np.empty(len(by_passage)), list(range(len(by_passage)))
        if word_filter:
            logits = word_filter.estimate(list(map(_join_ids, by_passage)))
            rows = np.flatnonzero(logits >= word_filter.cut).tolist()
        if rows:
            logits[rows] = self._run_texts([by_passage[row] for row in rows], 0, device)[0].plain
        in_order = iter(logits.tolist())
        return [[next(in_order) for _ in parts] for parts in passages]

    def fit_word_filter(self, passages: Sequence[str], logits: Floats, suspects: Bools) -> WordFilter | None:
        """Fit a word filter on this network's tokens. See `WordFilter.fit`."""
        ids = [
            _join_ids(windows)
            for page in chunks(map(Document, passages), 4096)
            for windows in self.reader.windows(page, whole_only=True)
        ]
        return WordFilter.fit(ids, self.reader.tokenizer.get_vocab_size(), logits, suspects)

    def _run_texts(
        self, by_text: list[list[Window]], rounds: int, device: Device
    ) -> tuple[Logits, dict[Window, Floats]]:
        """Give each text the highest logits of any of its windows, and the vector of its first."""
        outputs = self.run_windows([window for parts in by_text for window in parts], rounds, device)
        starts = np.cumsum([0, *map(len, by_text)])[:-1]
        plain, categories, draws = np.hsplit(np.maximum.reduceat(outputs.logits, starts), [1, HEAD_SIZE])
        learnt = categories if self.options.category_loss else categories[:, :0]
        logits = Logits(plain[:, 0], draws if rounds else plain, learnt, np.empty(0), outputs.vectors[starts])
        return logits, outputs.tokens


def _join_ids(windows: Sequence[Window]) -> list[int]:
    return [token for window in windows for token in window.ids]


def _average_by_word(text: str, tokens: Mapping[Window, Floats]) -> list[float]:
    """Return each word's probability: the mean over its characters of the highest token probability."""
    by_character = np.zeros(len(text))
    for window, probabilities in tokens.items():
        for span, probability in zip(window.places(), probabilities, strict=False):  # the rest is padding
            by_character[span] = np.maximum(by_character[span], probability)
    return [by_character[start:end].mean() for start, end in find_word_spans(text)]
