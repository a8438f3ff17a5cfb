"""Train the bundled model's screen to imitate its first member, sentence by sentence.

`python -m bundle.distil OPEN_TEXT FOLDER` reads the members' adapters in FOLDER, and writes the screen's,
with its word filter. The screen starts as a copy of the third member.
"""

import random
import sys
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from scipy.special import expit
from torch import nn
from torch.nn.functional import mse_loss

from bundle import corpus, train
from pcl.chunks import chunks
from pcl.config.recipes.schema import Roberta
from pcl.models.artifact.adapter import save_adapter
from pcl.models.artifact.expand import expand_adapter
from pcl.models.artifact.manifest import WORD_FILTER
from pcl.models.artifact.network import SavedNetwork
from pcl.models.batches import collate
from pcl.models.device import Device
from pcl.models.memory import reuse_freed_memory
from pcl.models.network import Network
from pcl.models.training.schedule import compute_rate_factor
from pcl.records.tags import Document
from pcl.services.training.distil import SUSPECT_LOGIT
from pcl.starter import FILES as STARTER_FILES
from pcl.stats.arrays import Floats
from pcl.text.sentences import split_passages

SENTENCES = 72_000
DRAWS = 110_000
MOST_CHARACTERS = 300
COMPONENTS = 64  # of the member's output vector. They teach much more about a sentence than its logit alone
LOGIT_WEIGHT = 0.5
SOURCE_WEIGHTS = {"oanc": 3, "masc": 3, "wikinews": 3, "airforce": 3, "written": 3, "un": 0.5}


def choose_sentences(open_text: Path) -> list[str]:
    """Sample sentences of the open and the written text. Sources that are more like news weigh more."""
    texts = [(row["text"], row["source"]) for row in corpus.read_open_text_rows(open_text)]
    written = (label.text for path in (*corpus.WRITTEN, *STARTER_FILES) for label in corpus.read_graded(path))
    rng, ranks = random.Random(0), dict[str, float]()
    for text, source in dict(texts + [(text, "written") for text in written]).items():
        for sentence in split_passages(text, by_sentence=True):
            if len(sentence.text) < MOST_CHARACTERS:
                rank = rng.random() / SOURCE_WEIGHTS.get(source.partition("_")[0], 1)
                ranks.setdefault(sentence.text, rank)
    return sorted(ranks, key=ranks.__getitem__)[:SENTENCES]


def draw_steps(lengths: list[int], logits: Floats, size: int) -> Iterator[list[int]]:
    """Yield batches of rows without end. Sentences that the member scores high are drawn more often."""
    rng, weights = random.Random(0), list(accumulate(0.4 + expit(logits + 3.5)))
    while True:
        drawn = rng.choices(range(len(lengths)), cum_weights=weights, k=40 * size)
        batches = list(chunks(sorted(drawn, key=lengths.__getitem__), size))
        yield from rng.sample(batches, len(batches))


def project_vectors(vectors: Floats) -> torch.Tensor:
    """Return the vectors' first principal components, with a mean square of 1. Small ones are scaled up."""
    centred = torch.tensor(vectors - vectors.mean(axis=0), dtype=torch.float32)
    variances, axes = torch.linalg.eigh(centred.T @ centred)
    components = centred @ (axes / variances.abs() ** 0.25)[:, -COMPONENTS:]
    return torch.as_tensor(components / components.square().mean().sqrt())


@reuse_freed_memory()
def train_screen(
    network: Network, options: Roberta, texts: list[str], logits: Floats, vectors: Floats
) -> None:
    """Train the network in place, to predict the member's logit and output vector for each text."""
    device, steps = Device.choose(), DRAWS // options.batch_size
    windows = [parts[0] for parts in network.reader.windows(list(map(Document, texts)))]
    targets = torch.column_stack([torch.tensor(logits).float(), project_vectors(vectors)]).to(device.name)
    projection = nn.Linear(network.head.in_features, targets.shape[1] - 1).to(device.name)
    network.to(device.name).train()
    weights = [weight for weight in (*network.parameters(), *projection.parameters()) if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, options.learning_rate, weight_decay=0, fused=True)
    factor = partial(compute_rate_factor, options, steps_per_epoch=steps)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
    for rows in islice(draw_steps(list(map(len, windows)), logits, options.batch_size), steps):
        with device.autocast():
            outputs = network(collate([windows[row] for row in rows], device.name))
        loss = LOGIT_WEIGHT * mse_loss(outputs.text[:, 0], targets[rows, 0])
        loss += mse_loss(projection(outputs.vectors), targets[rows, 1:])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimizer.step()
        schedule.step()


def write_screen(folder: Path, texts: list[str], logits: Floats, vectors: Floats) -> None:
    assert train.RECIPE.screen
    options = train.RECIPE.screen.as_member(seed=0, fold=0)
    network = train.build_low_rank_network(options, train.SMALL_RANK)
    train.load_trainable_weights(network, folder / "3-roberta.safetensors")
    train_screen(network, options, texts, logits, vectors)
    weights = train.name_trainable_weights(network)
    save_adapter(folder / "screen.safetensors", weights, options, train.REVISIONS[options.encoder])
    word_filter = network.fit_word_filter(texts, logits, logits > SUSPECT_LOGIT)
    assert word_filter
    word_filter.save(folder / WORD_FILTER)


def main(open_text: Path, folder: Path) -> None:
    texts = choose_sentences(open_text)
    with TemporaryDirectory() as scratch:
        expand_adapter(folder / "1-roberta.safetensors", member := Path(scratch, "member"))
        teacher = SavedNetwork(member)
        pages = [teacher.skim([*map(Document, page)], Device.choose()) for page in chunks(texts, 4096)]
    logits, vectors = np.hstack([page.plain for page in pages]), np.vstack([page.vectors for page in pages])
    write_screen(folder, texts, logits, vectors)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
