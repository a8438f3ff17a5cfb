"""One member of an ensemble: a family's encoder, knowledge injection if asked for, and the output layer."""

from collections.abc import Sequence

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from pcl.evaluation import Logits
from pcl.models.device import Device
from pcl.models.dropout import Dropout, dropout_round
from pcl.models.families.base import Encoder, State
from pcl.models.injection import Injection
from pcl.models.inputs import Batch, Reader, by_token_budget, collate
from pcl.recipes.schema import Member
from pcl.records import CATEGORIES, Document

_TOKENS_A_BATCH = {"cpu": 1024, "cuda": 16_384}


class Network(nn.Module):
    """Output 0 is the logit of patronizing language; one logit for each category follows."""

    def __init__(self, options: Member, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.options = options
        self.reader = Reader(tokenizer, options.max_tokens, options.knowledge)
        self.encoder = encoder
        self.injection = Injection(options.knowledge, encoder.words) if options.knowledge else None
        self.dropout = Dropout(options.dropout)
        self.head = nn.Linear(encoder.width, 1 + len(CATEGORIES))
        encoder.words.requires_grad_(not options.freeze_embeddings)

    def forward(self, batch: Batch) -> Tensor:
        """[windows, outputs]."""
        return self._upper(*self._lower(batch))

    @torch.no_grad()
    def predict(self, documents: Sequence[Document], rounds: int, device: Device) -> Logits:
        """A long text is as patronizing as its most patronizing window."""
        self.eval()
        by_document = self.reader.windows(documents)
        windows = [window for each in by_document for window in each]
        logits = np.empty((len(windows), 1 + rounds))
        with device.autocast():
            for rows in by_token_budget(windows, _TOKENS_A_BATCH[device.kind]):
                batch = collate([windows[row] for row in rows], device.name)
                logits[rows] = self._rounds(batch, rounds).cpu().numpy()
        firsts = np.cumsum([0, *map(len, by_document)])[:-1]
        logits = np.maximum.reduceat(logits, firsts)
        return Logits(logits[:, 0], logits[:, 1:] if rounds else logits)

    def _rounds(self, batch: Batch, rounds: int) -> Tensor:
        """[windows, 1 + rounds]: without dropout first."""
        state, mask = self._lower(batch)
        columns = [self._upper(state, mask)[:, 0]]
        for number in range(rounds):
            with dropout_round(self, number):
                columns.append(self._upper(state, mask)[:, 0])
        return torch.stack(columns, dim=1)

    def _lower(self, batch: Batch) -> tuple[State, Tensor]:
        vectors, mask = self.encoder.words(batch.ids), batch.mask
        if self.injection:
            vectors, mask = torch.cat([vectors, self.injection.embed(batch.tags)]), mask.repeat(2, 1)
        return self.encoder.lower(vectors, mask), mask

    def _upper(self, state: State, mask: Tensor) -> Tensor:
        pooled = self.encoder.upper(state, mask).float()
        if self.injection:
            pooled = self.injection.mix(pooled)
        # A bf16 logit has too few digits to rank by.
        with torch.autocast(pooled.device.type, enabled=False):
            logits: Tensor = self.head(self.dropout(pooled))
        return logits
