import random

import numpy as np
import pytest
import torch

from pcl.errors import PclError, TrainingError
from pcl.models import training
from pcl.models.device import Device
from pcl.models.members import new_network
from pcl.models.schedule import epoch_batches, rate_factor
from pcl.recipes.schema import Cnn, Roberta
from tests.models.test_families import EXACT, examples


def test_accumulating_two_halves_equals_one_batch(encoder):
    gradients = []
    for batch_size, accumulate in ((12, 1), (6, 2)):
        options = Cnn(encoder=str(encoder), dropout=0, batch_size=batch_size, accumulate=accumulate)
        trainer = training.Trainer(network := new_network(options), examples(12), EXACT)
        [step] = trainer.epochs[0]
        trainer.step(step)
        gradients.append(network.head.weight.grad)
    torch.testing.assert_close(*gradients)


def test_training_stops_early_and_goes_back_to_the_best_epoch(encoder, monkeypatch):
    merits, seen = iter([0.3, 0.6, 0.5, 0.4, 0.9]), []
    monkeypatch.setattr(
        training, "merit", lambda _metric, logits, _truth: seen.append(logits) or next(merits)
    )
    options = Cnn(encoder=str(encoder), epochs=5, checkpoint="best", patience=2)
    validation = examples(20, seed=1)
    network = training.train_network(options, examples(40), validation, "f1", EXACT)
    assert len(seen) == 4
    np.testing.assert_array_equal(network.predict(validation.documents, 0, EXACT).plain, seen[1])


def test_an_epoch_has_every_positive_and_fresh_negatives_in_batches_of_like_length():
    rng = random.Random(0)
    lengths, positive = [rng.randint(5, 200) for _ in range(2000)], [row < 100 for row in range(2000)]
    first, second = (epoch_batches(Cnn(negatives_per_positive=3), lengths, positive, rng) for _ in range(2))
    rows = [row for batch in first for row in batch]
    assert len(rows) == len(set(rows)) == 400
    assert set(range(100)) <= set(rows) != {row for batch in second for row in batch}
    padded = sum(len(batch) * max(lengths[row] for row in batch) for batch in first)
    assert padded < 1.1 * sum(lengths[row] for row in rows)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (Roberta(epochs=4), [1, 1, 1, 1]),
        (Roberta(epochs=6, schedule="linear", warmup=1 / 3), [0.5, 1, 1, 0.75, 0.5, 0.25]),
        (Roberta(epochs=5, schedule="stepwise", step_size=2), [1, 1, 0.6, 0.6, 0.2]),
    ],
)
def test_schedules(options, expected):
    assert [rate_factor(options, step, 1) for step in range(options.epochs)] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("changes", "cause"), [({"encoder": "/no/such/folder"}, "can't be loaded"), ({}, "60 tokens")]
)
def test_an_unusable_encoder_is_a_clear_error(encoder, changes, cause):
    with pytest.raises(TrainingError, match=cause):
        new_network(Roberta(**{"encoder": str(encoder)} | changes))


def test_a_gpu_that_is_not_there_is_a_clear_error():
    with pytest.raises(PclError, match="no such GPU"):
        Device.choose("cuda:99")
