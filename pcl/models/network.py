"""One member of an ensemble: a family's encoder, knowledge injection if asked for, and the output layers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from pcl.chunks import chunks
from pcl.config.recipes.schema import Member
from pcl.models.device import Device
from pcl.models.dropout import Dropout, dropout_round
from pcl.models.families.base import Encoded, Encoder, State
from pcl.models.injection import Injection
from pcl.models.inputs import Batch, Reader, Window, by_token_budget, collate
from pcl.models.int8.runtime import Int8Lower
from pcl.models.memory import halved
from pcl.records.labels import CATEGORIES
from pcl.records.tags import Document
from pcl.stats.arrays import Floats, Logits
from pcl.text.words import word_places

_TOKENS_A_BATCH = {"cpu": 1024, "cuda": 32_768}


class Outputs(NamedTuple):
    text: Tensor  # [windows, 1 + categories]: the logit of patronizing language, then one for each category
    tokens: Tensor | None  # [windows, tokens]: the logit that a token is among the patronizing words


class Network(nn.Module):
    def __init__(self, options: Member, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.options = options
        self.reader = Reader(tokenizer, options.max_tokens, options.knowledge)
        self.encoder = encoder
        self.injection = Injection(options.knowledge, encoder.words) if options.knowledge else None
        self.dropout = Dropout(options.dropout)
        self.head = nn.Linear(encoder.width, 1 + len(CATEGORIES))
        self.span_head = nn.Linear(encoder.width, 1) if options.learns_spans else None
        self.int8: Int8Lower | None = None
        encoder.words.requires_grad_(not options.freeze_embeddings)

    def forward(self, batch: Batch) -> Outputs:
        return self._outputs(self.encoder.upper(*self._lower(batch)))

    @torch.no_grad()
    def predict(self, documents: Sequence[Document], rounds: int, device: Device) -> Logits:
        """A long text is as patronizing as its most patronizing window."""
        self.eval()
        by_document = self.reader.windows(documents)
        windows = [window for each in by_document for window in each]
        logits = np.empty((len(windows), self.head.out_features + rounds))
        tokens: dict[Window, Floats] = {}
        for rows, outputs in self._batches(windows, rounds, device):
            logits[rows] = outputs.text.cpu().numpy()
            if outputs.tokens is not None:
                probabilities = outputs.tokens.sigmoid().cpu().numpy()
                tokens.update(zip((windows[row] for row in rows), probabilities, strict=True))
        firsts = np.cumsum([0, *map(len, by_document)])[:-1]
        plain, categories, draws = np.hsplit(np.maximum.reduceat(logits, firsts), [1, self.head.out_features])
        words = [
            probability
            for document, own in zip(documents, by_document, strict=True)
            if tokens
            for probability in _by_word(document.text, {window: tokens[window] for window in own})
        ]
        learnt = categories if self.options.category_loss else categories[:, :0]
        return Logits(plain[:, 0], draws if rounds else plain, learnt, np.array(words, dtype=float))

    def runs_in_int8(self, device: Device) -> bool:
        return device.int8 and self.int8 is not None

    def _batches(
        self, windows: list[Window], rounds: int, device: Device
    ) -> Iterator[tuple[list[int], Outputs]]:
        if device.int8 and self.int8:
            for rows, state in self.int8.batches(windows):
                yield rows, self._rounds(state, torch.empty(0), rounds)  # what is pooled needs no mask
            return
        waiting = list(by_token_budget(windows, _TOKENS_A_BATCH[device.kind]))[::-1]
        while waiting:
            rows = waiting.pop()
            try:
                with device.autocast():
                    batch = collate([windows[row] for row in rows], device.name)
                    outputs = self._rounds(*self._lower(batch), rounds)
            except torch.OutOfMemoryError:
                waiting += chunks(rows, halved(len(rows)))
            else:
                yield rows, outputs

    def _rounds(self, state: State, mask: Tensor, rounds: int) -> Outputs:
        """The outputs without dropout, and after those of the text its first logit in each round."""
        plain = self._outputs(self.encoder.upper(state, mask))
        columns = [plain.text]
        for number in range(rounds):
            with dropout_round(self, number):
                columns.append(self._outputs(Encoded(self.encoder.upper(state, mask).pooled)).text[:, :1])
        return Outputs(torch.cat(columns, dim=1), plain.tokens)

    def _lower(self, batch: Batch) -> tuple[State, Tensor]:
        vectors, mask = self.encoder.words(batch.ids), batch.mask
        if self.injection:
            vectors, mask = torch.cat([vectors, self.injection.embed(batch.tags)]), mask.repeat(2, 1)
        return self.encoder.lower(vectors, mask), mask

    def _outputs(self, encoded: Encoded) -> Outputs:
        pooled = encoded.pooled.float()
        if self.injection:
            pooled = self.injection.mix(pooled)
        # A bf16 logit has too few digits to rank by.
        with torch.autocast(pooled.device.type, enabled=False):
            text = self.head(self.dropout(pooled))
            if self.span_head is None or encoded.tokens is None:
                return Outputs(text, None)
            # Injection adds a second half to the batch, for the tags.
            return Outputs(text, self.span_head(encoded.tokens[: len(text)].float())[..., 0])


def _by_word(text: str, tokens: Mapping[Window, Floats]) -> list[float]:
    by_character = np.zeros(len(text))
    for window, probabilities in tokens.items():
        for place, probability in zip(window.places(), probabilities, strict=False):  # the rest is padding
            by_character[place] = np.maximum(by_character[place], probability)
    return [by_character[start:end].mean() for start, end in word_places(text)]
