"""The one training loop, for every family."""

import logging
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from pcl.chunks import chunks
from pcl.errors import TrainingError
from pcl.evaluation import Bools, truth_of
from pcl.evaluation.selection import merit
from pcl.models.device import Device
from pcl.models.inputs import collate
from pcl.models.members import new_network
from pcl.models.network import Network
from pcl.models.schedule import epoch_batches, rate_factor
from pcl.progress import progress
from pcl.recipes.schema import Member, Metric
from pcl.records import CATEGORIES, Document, Label

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Examples:
    """Labels, and the tagged text of each."""

    labels: Sequence[Label]
    documents: Sequence[Document]

    @property
    def truth(self) -> Bools:
        return truth_of(self.labels)

    def take(self, rows: Sequence[int]) -> "Examples":
        return Examples([self.labels[row] for row in rows], [self.documents[row] for row in rows])


def train_network(
    options: Member, train: Examples, validation: Examples, metric: Metric, device: Device
) -> Network:
    """`validation` picks the best epoch and stops training early, where the options ask for either."""
    network = new_network(options).to(device.name)
    trainer = Trainer(network, train, device)
    best_merit, best_epoch, best_weights = -1.0, 0, {}
    with progress(f"Training {options.family}", sum(map(len, trainer.epochs)), "steps") as bar:
        for epoch, steps in enumerate(trainer.epochs):
            for rows in steps:
                trainer.step(rows)
                bar.update()
            if options.checkpoint == "last" and not options.patience:
                continue
            logits = network.predict(validation.documents, 0, device).plain
            if (score := merit(metric, logits, validation.truth)) > best_merit:
                best_merit, best_epoch = score, epoch
                if options.checkpoint == "best":
                    best_weights = {name: weight.detach().clone() for name, weight in _trainable(network)}
            elif options.patience and epoch - best_epoch >= options.patience:
                break
    if best_weights:
        log.info("Kept epoch %d, with validation %s %.3f.", best_epoch + 1, metric, best_merit)
        network.load_state_dict(best_weights, strict=False)
    return network.eval()


class Trainer:
    """The optimiser's steps over one network. A text longer than a window is learnt from its first."""

    def __init__(self, network: Network, examples: Examples, device: Device) -> None:
        self.network, self.device = network, device
        self.options = options = network.options
        self.windows = [windows[0] for windows in network.reader.windows(examples.documents)]
        self.targets, self.loss_weights = _targets(options, examples.labels)

        # A step holds `accumulate` batches, and goes through the network a batch at a time.
        whole = options.model_copy(update={"batch_size": options.batch_size * options.accumulate})
        lengths, rng = [len(window) for window in self.windows], random.Random(options.seed)
        self.epochs = [
            epoch_batches(whole, lengths, examples.truth.tolist(), rng) for _ in range(options.epochs)
        ]
        self.optimizer = _optimizer(network)
        self.scheduler = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, partial(rate_factor, options, steps_an_epoch=len(self.epochs[0]))
        )
        self.scaler = torch.amp.GradScaler(device.kind, enabled=device.dtype == torch.float16)

    def step(self, rows: list[int]) -> None:
        self.network.train()
        self.optimizer.zero_grad()
        for batch in chunks(rows, self.options.batch_size):
            torch.autograd.backward(self.scaler.scale(self._loss(batch) / len(rows)))
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.scheduler.step()

    def _loss(self, rows: list[int]) -> Tensor:
        with self.device.autocast():
            logits = self.network(collate([self.windows[row] for row in rows], self.device.name))
        targets, weights = (each[rows].to(logits.device) for each in (self.targets, self.loss_weights))
        loss = binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")
        if not loss.isfinite():
            raise TrainingError("Training diverged. Lower the recipe's learning_rate.")
        return loss


def _targets(options: Member, labels: Sequence[Label]) -> tuple[Tensor, Tensor]:
    """Targets and their weights in the loss, [labels, outputs]. Unknown categories weigh nothing."""
    targets, weights = [], []
    for label in labels:
        known = label.categories is not None
        targets.append([options.target(label.grade), *(c in (label.categories or ()) for c in CATEGORIES)])
        weights.append([1.0, *[known * options.category_loss / len(CATEGORIES)] * len(CATEGORIES)])
    return torch.tensor(targets), torch.tensor(weights)


def _trainable(network: Network) -> list[tuple[str, nn.Parameter]]:
    return [(name, weight) for name, weight in network.named_parameters() if weight.requires_grad]


def _optimizer(network: Network) -> torch.optim.Optimizer:
    """AdamW, which is Adam without weight decay. Biases and norms never decay."""
    options, factors = network.options, network.encoder.rate_factors()
    groups = defaultdict(list)
    for _, weight in _trainable(network):
        rate = options.learning_rate * factors.get(weight, 1.0)
        groups[rate, options.weight_decay if weight.ndim > 1 else 0.0].append(weight)
    return torch.optim.AdamW(
        [{"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()],
        fused=True,
    )
