"""Training and scoring speed of one roberta-base with random weights, on the best device there is.

Needs no download, database or Prefect: `python -m benchmarks.model_speed [DEVICE]`.
"""

import random
import sys
import time
from collections.abc import Callable

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModel, RobertaConfig

from pcl.models.device import Device
from pcl.models.families.roberta import RobertaEncoder
from pcl.models.network import Network
from pcl.models.pretrained import ATTENTION
from pcl.models.targets import Examples
from pcl.models.training import Trainer
from pcl.recipes import load_recipe
from pcl.recipes.schema import Roberta
from pcl.records import Document, Label

WORDS = [f"w{number}" for number in range(50_265)]
TOKENS = (20, 140)


def per_second(count: int, work: Callable[[], object], device: Device) -> float:
    work()  # kernels are chosen on first use
    start = time.perf_counter()
    work()
    if device.kind == "cuda":
        torch.cuda.synchronize()
    return count / (time.perf_counter() - start)


def main(wanted: str = "auto") -> None:
    device, recipe, rng = Device.choose(wanted), load_recipe("default"), random.Random(0)
    options = recipe.members[0]
    assert isinstance(options, Roberta)
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, WORDS[0]))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    config = RobertaConfig(vocab_size=len(WORDS), max_position_embeddings=514)
    encoder = RobertaEncoder(options, AutoModel.from_config(config, attn_implementation=ATTENTION))
    network = Network(options, encoder, tokenizer).to(device.name)

    count = 8192 if device.kind == "cuda" else 256
    texts = [" ".join(rng.choices(WORDS, k=rng.randint(*TOKENS))) for _ in range(count)]
    documents = [Document(text) for text in texts]
    trainer = Trainer(network, Examples([Label("", "", text, 4) for text in texts], documents), device)
    steps = trainer.epochs[0][: count // 64]
    print(f"{device}, paragraphs of {TOKENS[0]} to {TOKENS[1]} tokens a second:")
    for name, size, work in (
        ("training", sum(map(len, steps)), lambda: [trainer.step(rows) for rows in steps]),
        ("scoring, no dropout", count, lambda: network.predict(documents, 0, device)),
        (
            f"scoring, {recipe.rounds} rounds",
            count,
            lambda: network.predict(documents, recipe.rounds, device),
        ),
    ):
        print(f"{name:24}{per_second(size, work, device):8.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
