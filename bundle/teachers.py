"""Train four roberta-large teachers, and record what they predict for every text that the students will see.

`python -m bundle.teachers OPEN_TEXT WORK`. All four run at once on one GPU.
"""

import json
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from bundle import corpus
from pcl.chunks import chunks
from pcl.config.recipes import load_recipe
from pcl.config.recipes.schema import Roberta
from pcl.models.device import Device
from pcl.models.members import build_network, load_network, save_network
from pcl.models.training.loop import Trainer
from pcl.models.training.targets import Examples
from pcl.records.labels import Label
from pcl.records.tags import Document
from pcl.stats.arrays import Logits
from pcl.stats.pooling import combine_logits

TEACHERS = load_recipe(str(Path(__file__).with_name("teachers.toml"))).members
SHARDS = 3  # processes for each teacher's predictions, most of whose time goes to tokenizing
SENTENCE_SHARE = 0.3  # of the labelled paragraphs' sentences, which the teachers also learn one by one
UNLABELLED_SPLIT_SHARE = 0.2  # of the unlabelled paragraphs, whose sentences the students also see


def train_teacher(work: Path, labels: list[Label], number: int) -> None:
    options, device, rng = TEACHERS[number], Device.choose(), random.Random(number)
    assert isinstance(options, Roberta)
    labels = labels + [
        sentence
        for label in labels
        if rng.random() < SENTENCE_SHARE
        for sentence in corpus.label_sentences(label)
    ]
    network = build_network(options).to(device.name)
    trainer = Trainer(network, Examples(labels, [Document(label.text) for label in labels]), device)
    for epoch, steps in enumerate(trainer.epochs, 1):
        for rows in steps:
            trainer.step(rows)
        print(f"Teacher {number} finished epoch {epoch}, of {len(steps)} steps.", flush=True)
    (folder := work / f"teacher-{number}").mkdir()
    save_network(network, folder)


def list_transfer_texts(open_text: dict[str, str], labels: list[Label]) -> list[str]:
    """Return all paragraphs, and the sentences of the labelled ones and of some others."""
    rng, labelled = random.Random(0), {label.text: None for label in labels}
    paragraphs = list(labelled | dict.fromkeys(open_text.values()))
    to_split = [text for text in paragraphs if text in labelled or rng.random() < UNLABELLED_SPLIT_SHARE]
    sentences = [text[start:end] for text in to_split for start, end in corpus.find_sentences(text)]
    rng.shuffle(texts := list(dict.fromkeys(paragraphs + sentences)))
    return texts


def predict_shard(work: Path, number: int, texts: list[str]) -> Logits:
    device = Device.choose()
    network = load_network(work / f"teacher-{number}", device)
    return concatenate(
        [network.predict(list(map(Document, page)), 0, device) for page in chunks(texts, 4096)]
    )


def concatenate(parts: list[Logits]) -> Logits:
    return Logits(*map(np.concatenate, zip(*parts, strict=True)))


def load_predictions(work: Path, teachers: list[int]) -> tuple[list[str], Logits]:
    """Return the transfer texts, and the mean of these teachers' outputs for them."""
    logits = combine_logits([Logits.load(work / f"teacher-{number}") for number in teachers])
    return json.loads((work / "texts.json").read_bytes()), logits


def main(open_text_folder: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    open_text = corpus.read_open_text(open_text_folder)
    labels, numbers = corpus.read_training_labels(open_text), range(len(TEACHERS))
    with ProcessPoolExecutor(len(TEACHERS) * SHARDS, get_context("spawn")) as pool:
        training = pool.map(partial(train_teacher, work, labels), numbers)
        texts = list_transfer_texts(open_text, labels)
        (work / "texts.json").write_text(json.dumps(texts), encoding="utf-8")
        list(training)
        shards = list(chunks(texts, len(texts) // SHARDS + 1))
        predictions = [pool.map(partial(predict_shard, work, number), shards) for number in numbers]
        for number, parts in enumerate(predictions):
            concatenate(list(parts)).save(work / f"teacher-{number}")
    print(f"The teachers learnt from {len(labels):,} labels and scored {len(texts):,} texts.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
