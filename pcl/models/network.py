"""One member of an ensemble: an encoder, optional knowledge injection, and the output layers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from pcl.chunks import chunks
from pcl.config.recipes.schema import Member, Roberta
from pcl.models.device import Device
from pcl.models.dropout import Dropout, dropout_round
from pcl.models.families.base import Encoded, Encoder, State
from pcl.models.injection import Injection
from pcl.models.inputs import Batch, Reader, Window, batch_by_token_budget, collate
from pcl.models.int8.runtime import Int8Lower
from pcl.models.memory import halve_batch_size
from pcl.records.labels import CATEGORIES
from pcl.records.tags import Document
from pcl.stats.arrays import Floats, Logits
from pcl.text.words import find_word_spans

_TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 32_768}


class Outputs(NamedTuple):
    text: Tensor  # [windows, 1 + categories]: the logit of patronizing language, then one for each category
    tokens: Tensor | None  # [windows, tokens]: the logit that a token is among the patronizing words
    vectors: Tensor  # [windows, width]: the input of the output layer


class Network(nn.Module):
    def __init__(self, options: Member, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.options = options
        self.reader = Reader(tokenizer, options.max_tokens, options.knowledge, options.sentences)
        self.encoder = encoder
        self.injection = Injection(options.knowledge, encoder.words) if options.knowledge else None
        self.dropout = Dropout(options.dropout)
        self.head = nn.Linear(encoder.width, 1 + len(CATEGORIES))
        self.span_head = (
            nn.Linear(encoder.width, 1) if isinstance(options, Roberta) and options.span_loss else None
        )
        self.int8: Int8Lower | None = None
        encoder.words.requires_grad_(not options.freeze_embeddings)

    def forward(self, batch: Batch) -> Outputs:
        return self._apply_heads(self.encoder.upper(*self._run_lower(batch)))

    @torch.no_grad()
    def predict(self, documents: Sequence[Document], rounds: int, device: Device) -> Logits:
        """Return the outputs for each document, with `rounds` dropout rounds.

        A text takes the highest logit of any of its windows, and the vector of its first.
        """
        self.eval()
        by_document = self.reader.windows(documents)
        windows = [window for document_windows in by_document for window in document_windows]
        logits = np.empty((len(windows), self.head.out_features + rounds))
        vectors = np.empty((len(windows), self.head.in_features))
        tokens: dict[Window, Floats] = {}
        for rows, outputs in self._run_batches(windows, rounds, device):
            logits[rows], vectors[rows] = outputs.text.cpu().numpy(), outputs.vectors.cpu().numpy()
            if outputs.tokens is not None:
                probabilities = outputs.tokens.sigmoid().cpu().numpy()
                tokens.update(zip((windows[row] for row in rows), probabilities, strict=True))
        starts = np.cumsum([0, *map(len, by_document)])[:-1]
        plain, categories, draws = np.hsplit(np.maximum.reduceat(logits, starts), [1, self.head.out_features])
        words: list[float] = []
        if tokens:
            for document, parts in zip(documents, by_document, strict=True):
                words += _average_by_word(document.text, {window: tokens[window] for window in parts})
        learnt = categories if self.options.category_loss else categories[:, :0]
        return Logits(
            plain[:, 0], draws if rounds else plain, learnt, np.array(words, dtype=float), vectors[starts]
        )

    @torch.no_grad()
    def compute_vectors(self, documents: Sequence[Document], device: Device) -> Floats:
        """Return the same vectors as `predict`, in less time: only each text's first window is run."""
        self.eval()
        vectors = np.empty((len(documents), self.head.in_features))
        first_windows = [windows[0] for windows in self.reader.windows(documents)]
        for rows, outputs in self._run_batches(first_windows, 0, device):
            vectors[rows] = outputs.vectors.cpu().numpy()
        return vectors

    def runs_in_int8(self, device: Device) -> bool:
        return device.int8 and self.int8 is not None

    def _run_batches(
        self, windows: list[Window], rounds: int, device: Device
    ) -> Iterator[tuple[list[int], Outputs]]:
        """Yield the rows and outputs of each batch. A batch that runs out of GPU memory is split in two."""
        if device.int8 and self.int8:
            for rows, state in self.int8.batches(windows):
                # The state is already pooled, so it needs no mask.
                yield rows, self._run_rounds(state, torch.empty(0), rounds)
            return
        waiting = list(batch_by_token_budget(windows, _TOKENS_PER_BATCH[device.kind]))[::-1]
        while waiting:
            rows = waiting.pop()
            try:
                with device.autocast():
                    batch = collate([windows[row] for row in rows], device.name)
                    outputs = self._run_rounds(*self._run_lower(batch), rounds)
            except torch.OutOfMemoryError:
                waiting += chunks(rows, halve_batch_size(len(rows)))
            else:
                yield rows, outputs

    def _run_rounds(self, state: State, mask: Tensor, rounds: int) -> Outputs:
        """Run the upper layers once without dropout, and then once for each round.

        The result's `text` is [windows, 1 + categories + rounds]: each round appends its patronizing logit.
        """
        plain = self._apply_heads(self.encoder.upper(state, mask))
        columns = [plain.text]
        for number in range(rounds):
            with dropout_round(self, number):
                columns.append(self._apply_heads(Encoded(self.encoder.upper(state, mask).pooled)).text[:, :1])
        return plain._replace(text=torch.cat(columns, dim=1))

    def _run_lower(self, batch: Batch) -> tuple[State, Tensor]:
        """Run the lower layers. With injection, the tag sequences form a second half of the batch."""
        vectors, mask = self.encoder.words(batch.ids), batch.mask
        if self.injection:
            vectors, mask = torch.cat([vectors, self.injection.embed(batch.tags)]), mask.repeat(2, 1)
        return self.encoder.lower(vectors, mask), mask

    def _apply_heads(self, encoded: Encoded) -> Outputs:
        pooled = encoded.pooled.float()
        if self.injection:
            pooled = self.injection.mix(pooled)
        # A bf16 logit has too few digits to rank by.
        with torch.autocast(pooled.device.type, enabled=False):
            text = self.head(self.dropout(pooled))
            if self.span_head is None or encoded.tokens is None:
                return Outputs(text, None, pooled)
            # Injection adds a second half to the batch, for the tags.
            return Outputs(text, self.span_head(encoded.tokens[: len(text)].float())[..., 0], pooled)


def _average_by_word(text: str, tokens: Mapping[Window, Floats]) -> list[float]:
    """Return each word's probability: the mean over its characters of the highest token probability."""
    by_character = np.zeros(len(text))
    for window, probabilities in tokens.items():
        for span, probability in zip(window.places(), probabilities, strict=False):  # the rest is padding
            by_character[span] = np.maximum(by_character[span], probability)
    return [by_character[start:end].mean() for start, end in find_word_spans(text)]
