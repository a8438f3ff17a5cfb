"""Which examples a training step sees, and how fast it learns."""

import random
from collections.abc import Sequence

from pcl.chunks import chunks
from pcl.recipes.schema import Member

_BATCHES_A_BUCKET = 40


def epoch_batches(
    options: Member, lengths: Sequence[int], positive: Sequence[bool], rng: random.Random
) -> list[list[int]]:
    """One epoch: every positive and a fresh sample of negatives, in shuffled batches of like length."""
    rows = [row for row, is_positive in enumerate(positive) if is_positive]
    negatives = [row for row, is_positive in enumerate(positive) if not is_positive]
    if options.negatives_per_positive != "all":
        wanted = round(options.negatives_per_positive * len(rows))
        negatives = rng.sample(negatives, min(wanted, len(negatives)))
    rows += negatives
    rng.shuffle(rows)
    batches = [
        batch
        for bucket in chunks(rows, options.batch_size * _BATCHES_A_BUCKET)
        for batch in chunks(sorted(bucket, key=lengths.__getitem__), options.batch_size)
    ]
    rng.shuffle(batches)
    return batches


def rate_factor(options: Member, step: int, steps_an_epoch: int) -> float:
    """The share of the learning rate at a step, counted from 0."""
    total = steps_an_epoch * options.epochs
    warmup = round(options.warmup * total)
    if step < warmup:
        return (step + 1) / warmup
    match options.schedule:
        case "constant":
            return 1.0
        case "linear":
            return (total - step) / max(1, total - warmup)
        case "stepwise":  # UTSA: a linear decay that moves only every `step_size` epochs
            epoch = step // steps_an_epoch
            return 1 - (epoch - epoch % options.step_size) / options.epochs
