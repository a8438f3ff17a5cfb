"""Distil the teachers into low-rank adapters: two roberta-base members and the screen.

`python -m bundle.students WORK OUTPUT`. Each member learns from its own two teachers, so that the members
disagree where the teachers do. The screen learns from all four.
"""

import random
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from bundle import corpus
from bundle.augment import Example, surround, swap_names
from bundle.teachers import load_predictions
from pcl.chunks import chunks
from pcl.config.recipes import load_recipe
from pcl.config.recipes.schema import Roberta
from pcl.models.artifact.adapter import save_adapter
from pcl.models.device import Device
from pcl.models.families.roberta import RobertaEncoder
from pcl.models.inputs import Batch, Reader, collate
from pcl.models.network import Network
from pcl.models.pretrained import load_pretrained
from pcl.models.training.schedule import compute_rate_factor
from pcl.records.tags import Document
from pcl.stats.pooling import split_words_by_text
from pcl.text.words import find_word_spans

RECIPE = load_recipe(str(Path(__file__).with_name("students.toml")))
REVISIONS = {
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
EPOCH = 60_000
MEMBER_RANK, SCREEN_RANK = 32, 64
SURROUNDED_SHARE = 0.2
WRITTEN_WEIGHT = 2.5  # the written paragraphs are the only ones in the style of news
LOGIT_LOSS = 0.02  # also teaches the order of clean texts, which cross-entropy nearly ignores
LOADERS = 4


def add_low_rank(linear: nn.Linear, rank: int) -> None:
    """Freeze the layer's weight, and add the product of two trainable factors to it."""
    linear.weight.requires_grad_(False)
    linear.up = up = nn.Parameter(torch.zeros(linear.out_features, rank))
    linear.down = down = nn.Parameter(torch.randn(rank, linear.in_features) / linear.in_features**0.5)
    linear.register_forward_hook(lambda _, inputs, output: output + inputs[0] @ down.T @ up.T)


class Batches(IterableDataset[tuple[Batch, Tensor, Tensor]]):
    """Endless batches with their text and token targets. Likely positives are drawn more often."""

    def __init__(self, work: Path, teachers: list[int], reader: Reader, options: Roberta) -> None:
        self.texts, logits = load_predictions(work, teachers)
        self.logits = np.column_stack([logits.plain, logits.categories])
        self.words = split_words_by_text(logits, self.texts)
        self.reader, self.options = reader, options
        written = {label.text for path in corpus.WRITTEN for label in corpus.read_graded(path)}
        styles = np.array([WRITTEN_WEIGHT if text in written else 1 for text in self.texts])
        self.cumulative_weights = np.cumsum(styles * (0.1 + expit(logits.plain) ** 0.5)).tolist()
        short = [row for row, text in enumerate(self.texts) if 30 < len(text) < 180 and text.endswith(".")]
        self.neutral = [self._get_example(row) for row in short if expit(logits.plain[row]) < 0.03]

    def __iter__(self) -> Iterator[tuple[Batch, Tensor, Tensor]]:
        worker, size = get_worker_info(), self.options.batch_size
        rng = random.Random(worker.seed if worker else 0)
        while True:
            rows = rng.choices(range(len(self.texts)), cum_weights=self.cumulative_weights, k=8 * size)
            examples = [swap_names(self._get_example(row), rng) for row in rows]
            for number in range(round(SURROUNDED_SHARE * len(examples))):
                examples[number] = surround(examples[number], self.neutral, rng)
            batches = list(chunks(sorted(examples, key=lambda example: len(example.text)), size))
            rng.shuffle(batches)
            yield from map(self._collate, batches)

    def _get_example(self, row: int) -> Example:
        marks = np.zeros(len(self.texts[row]))
        for (start, end), probability in zip(find_word_spans(self.texts[row]), self.words[row], strict=True):
            marks[max(0, start - 1) : end + 1] = probability
        return Example(self.texts[row], self.logits[row], marks)

    def _collate(self, examples: list[Example]) -> tuple[Batch, Tensor, Tensor]:
        windows = [own[0] for own in self.reader.windows([Document(example.text) for example in examples])]
        batch = collate(windows, "cpu")
        tokens = np.zeros(batch.ids.shape, dtype=np.float32)
        for row, (example, window) in enumerate(zip(examples, windows, strict=True)):
            marks = [example.marks[place.stop - 1] if place.stop else 0 for place in window.places()]
            tokens[row, : len(marks)] = marks
        logits = np.array([example.logits for example in examples], dtype=np.float32)
        return batch, torch.from_numpy(logits), torch.from_numpy(tokens)


def build_student(options: Roberta, rank: int) -> Network:
    """Build a network whose trainable weights are low-rank factors, biases, norms and the output layers."""
    torch.manual_seed(options.seed)
    transformer, tokenizer = load_pretrained(options.encoder, REVISIONS[options.encoder])
    network = Network(options, RobertaEncoder(options, transformer), tokenizer)
    network.reader.sentences = False  # sentences are texts of their own here
    for module in list(network.encoder.modules()):
        if isinstance(module, nn.Linear) and module.weight.requires_grad:
            add_low_rank(module, rank)
    return network


def compute_loss(network: Network, batch: Batch, logits: Tensor, tokens: Tensor, device: Device) -> Tensor:
    with device.autocast():
        outputs = network(batch)
    losses = binary_cross_entropy_with_logits(outputs.text, logits.sigmoid(), reduction="none")
    loss = losses[:, 0].mean() + LOGIT_LOSS * mse_loss(outputs.text[:, 0], logits[:, 0])
    loss = loss + network.options.category_loss * losses[:, 1:].mean()
    if outputs.tokens is None or not isinstance(network.options, Roberta):
        return loss
    by_token = binary_cross_entropy_with_logits(outputs.tokens, tokens, reduction="none")
    return loss + network.options.span_loss * ((by_token * batch.mask).sum(1) / batch.mask.sum(1)).mean()


def distil(work: Path, path: Path, options: Roberta, rank: int, teachers: list[int]) -> None:
    network, device = build_student(options, rank), Device.choose()
    dataset = Batches(work, teachers, network.reader, options)
    batches = iter(DataLoader(dataset, None, num_workers=LOADERS, multiprocessing_context="fork"))
    with torch.no_grad():
        network.head.bias.copy_(torch.tensor(dataset.logits.mean(axis=0)))
    network.to(device.name).train()
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, options.learning_rate, weight_decay=0, fused=True)
    steps = EPOCH // options.batch_size
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda at: compute_rate_factor(options, at, steps)
    )
    for epoch in range(1, options.epochs + 1):
        total = torch.zeros((), device=device.name)
        for _, (batch, logits, tokens) in zip(range(steps), batches, strict=False):
            batch = Batch(batch.ids.to(device.name), batch.mask.to(device.name), batch.tags)
            loss = compute_loss(network, batch, logits.to(device.name), tokens.to(device.name), device)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
            optimizer.step()
            schedule.step()
            total += loss.detach()
        print(f"{path.stem}, epoch {epoch}: loss {total / steps:.4f}", flush=True)
    save_student(network, path)


def save_student(network: Network, path: Path) -> None:
    options = network.options
    assert isinstance(options, Roberta)
    tensors = {
        re.sub(r"\.(up|down)$", r".weight.\1", name): weight
        for name, weight in network.named_parameters()
        if weight.requires_grad
    }
    save_adapter(path, tensors, options, REVISIONS[options.encoder])


def main(work: Path, output: Path) -> None:
    assert RECIPE.screen
    first, second = RECIPE.members
    students = {
        "1-roberta": (first, MEMBER_RANK, [0, 2]),
        "2-roberta": (second, MEMBER_RANK, [1, 3]),
        "screen": (RECIPE.screen.as_member(RECIPE.seed, 0), SCREEN_RANK, [0, 1, 2, 3]),
    }
    with ProcessPoolExecutor(len(students), get_context("spawn")) as pool:
        paths = [output / f"{name}.safetensors" for name in students]
        list(pool.map(distil, [work] * len(paths), paths, *zip(*students.values(), strict=True)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
