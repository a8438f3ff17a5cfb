"""Compare our training loop with the transformers Trainer at its defaults, on one roberta-base.

Run `python -m benchmarks.training_speed DPM_FOLDER`. The first steps of each are a warm-up and are not timed.
"""

import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import transformers

from pcl.config.recipes import load_recipe
from pcl.config.recipes.schema import Member
from pcl.formats.readers import dpm
from pcl.models.device import Device
from pcl.models.members import build_network
from pcl.models.memory import reuse_freed_memory
from pcl.models.training.loop import Trainer
from pcl.models.training.targets import Examples
from pcl.records.labels import Label
from pcl.records.tags import Document

EXAMPLES, WARM_UP = 96, 16


@reuse_freed_memory()
def measure_pcl(options: Member, labels: list[Label]) -> float:
    device = Device.choose()
    options = options.model_copy(update={"negatives_per_positive": "all"})
    examples = Examples(labels, [Document(label.text) for label in labels])
    trainer = Trainer(build_network(options).to(device.name), examples, device)
    trainer.step(trainer.epochs[1][0])
    start = time.perf_counter()
    for rows in trainer.epochs[0]:
        trainer.step(rows)
    return len(labels) / (time.perf_counter() - start)


def measure_transformers(encoder: str, labels: list[Label]) -> float:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(encoder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(encoder)
    rows = [{**tokenizer(label.text, truncation=True), "label": int(label.positive)} for label in labels]
    with TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(folder, num_train_epochs=1, save_strategy="no")
        for part in (rows[:WARM_UP], rows):
            trainer = transformers.Trainer(model, arguments, train_dataset=part, processing_class=tokenizer)
            rate: float = trainer.train().metrics["train_samples_per_second"]
    return rate


def main(folder: str) -> None:
    labels = [row for row in dpm.read_labels(Path(folder) / dpm.PARAGRAPHS) if isinstance(row, Label)]
    sample = random.Random(0).sample([label for label in labels if label.split == "train"], EXAMPLES)
    member = load_recipe("default").members[0]
    baseline = measure_transformers(member.encoder, sample)
    print(f"{'transformers Trainer':32}{baseline:6.2f} a second")
    unfrozen = member.model_copy(update={"frozen_layers": 0, "freeze_embeddings": False})
    for name, options in (("pcl, every weight trained", unfrozen), ("pcl, as the default recipe", member)):
        rate = measure_pcl(options, sample)
        print(f"{name:32}{rate:6.2f} a second{rate / baseline:6.1f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
