"""Training targets and the loss."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from pcl.config.recipes.schema import Member, Roberta
from pcl.models.inputs import Window
from pcl.models.network import Network, Outputs
from pcl.records.labels import CATEGORIES, Label
from pcl.records.tags import Document
from pcl.stats.arrays import Bools, Floats, get_truth
from pcl.text.words import find_word_spans


class Recalled(NamedTuple):
    """A trained network's probabilities for a text: of its categories, and of each of its words."""

    categories: Floats  # empty if the network has not learnt them, as are the words
    words: Floats


@dataclass(frozen=True)
class Examples:
    """Labels with their tagged texts. In distillation, the teacher's `probabilities` replace the grades."""

    labels: Sequence[Label]
    documents: Sequence[Document]
    probabilities: Floats | None = None
    replayed: int = 0  # the last this many texts have no real label
    recalled: Mapping[str, Recalled] = field(default_factory=dict)  # by text, for what its label leaves open

    @property
    def truth(self) -> Bools:
        return get_truth(self.labels)

    def targets(self, options: Member) -> Floats:
        if self.probabilities is not None:
            return self.probabilities
        return np.array([options.target(label.grade) for label in self.labels])


class Targets:
    """The targets and loss weights of each example.

    Categories or spans that a label lacks are taken from the recalled outputs, and otherwise get weight 0.
    """

    def __init__(self, options: Member, examples: Examples, windows: Sequence[Window]) -> None:
        labels = examples.labels
        categories = [[name in (label.categories or ()) for name in CATEGORIES] for label in labels]
        self.text = torch.tensor(np.column_stack([examples.targets(options), categories])).float()
        self.text_weights = torch.ones_like(self.text)
        known = torch.tensor([label.categories is not None for label in labels])
        self.text_weights[:, 1:] = known[:, None] * options.category_loss / len(CATEGORIES)

        self.tokens: list[Tensor] = []
        if isinstance(options, Roberta) and options.span_loss:
            self.tokens = list(map(_mark_span_tokens, labels, windows))
            any_spans = any(label.spans for label in labels)
            known = torch.tensor([bool(label.spans) if label.positive else any_spans for label in labels])
            self.token_weights = known * options.span_loss

        for row, label in enumerate(labels):
            if (recalled := examples.recalled.get(label.text)) is None:
                continue
            if label.categories is None and recalled.categories.size:
                self.text[row, 1:] = torch.tensor(recalled.categories)
                self.text_weights[row, 1:] = options.category_loss / len(CATEGORIES)
            if isinstance(options, Roberta) and self.tokens and not label.spans and recalled.words.size:
                self.tokens[row] = _spread_over_tokens(label.text, recalled.words, windows[row])
                self.token_weights[row] = options.span_loss

    def start_from_base_rates(self, network: Network, rows: list[int]) -> None:
        """Initialize the output biases to the base rates, which a short training would be slow to learn."""
        with torch.no_grad():
            if self.text_weights[:, 1:].any():
                network.head.bias.copy_(self.text[rows].mean(dim=0).logit(eps=1e-3))
            if network.span_head:
                network.span_head.bias.copy_(torch.cat([self.tokens[row] for row in rows]).mean().logit(1e-3))

    def losses(self, outputs: Outputs, mask: Tensor, rows: list[int]) -> Tensor:
        """Return the loss of each row: [rows]."""
        targets, weights = (tensor[rows].to(mask.device) for tensor in (self.text, self.text_weights))
        losses = binary_cross_entropy_with_logits(outputs.text, targets, weights, reduction="none").sum(dim=1)
        if outputs.tokens is None:
            return losses
        padded = [pad(self.tokens[row], (0, mask.shape[1] - len(self.tokens[row]))) for row in rows]
        targets, weights = torch.stack(padded).to(mask.device), self.token_weights[rows].to(mask.device)
        by_token = binary_cross_entropy_with_logits(outputs.tokens, targets, reduction="none")
        return losses + weights * (by_token * mask).sum(dim=1) / mask.sum(dim=1)


def _mark_span_tokens(label: Label, window: Window) -> Tensor:
    """Return 1 for each token that overlaps a labelled span, and 0 for the others: [tokens]."""
    marked = bytearray(len(label.text))
    for span in label.spans:
        marked[span.start : span.end] = b"\1" * (span.end - span.start)
    return torch.tensor([float(any(marked[characters])) for characters in window.places()])


def _spread_over_tokens(text: str, words: Floats, window: Window) -> Tensor:
    """Return each token's probability: interpolated between those of the words: [tokens]."""
    middles = [(start + end) / 2 for start, end in find_word_spans(text)]
    places = [((place.start or 0) + place.stop) / 2 for place in window.places()]
    return torch.tensor(np.interp(places, middles, words)).float()
