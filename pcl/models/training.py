"""The one training loop, for every family."""

import logging
from collections import defaultdict
from functools import partial

import torch
from torch import Tensor, nn

from pcl.chunks import chunks
from pcl.errors import TrainingError
from pcl.evaluation.selection import merit
from pcl.models.device import Device
from pcl.models.inputs import collate
from pcl.models.members import new_network
from pcl.models.memory import halved, reusing_memory
from pcl.models.network import Network
from pcl.models.sampling import Sampler
from pcl.models.schedule import rate_factor
from pcl.models.targets import Examples, Targets
from pcl.progress import progress
from pcl.recipes.schema import Member, Metric

log = logging.getLogger(__name__)


@reusing_memory()
def train_network(
    options: Member, train: Examples, validation: Examples, metric: Metric, device: Device
) -> Network:
    """`validation` picks the best epoch and stops training early, where the options ask for either."""
    network = new_network(options).to(device.name)
    trainer = Trainer(network, train, device)
    best_merit, best_epoch, best_weights = -1.0, 0, {}
    with progress("Training", sum(map(len, trainer.epochs)), "steps") as bar:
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
        self.batch_size = options.batch_size
        self.windows = [windows[0] for windows in network.reader.windows(examples.documents)]
        self.targets = Targets(options, examples, self.windows)
        sampler = Sampler(options, examples, [len(window) for window in self.windows])
        self.weights = torch.tensor(sampler.weights, dtype=torch.float32)
        self.epochs = [sampler.epoch() for _ in range(options.epochs)]
        self.targets.start_from_base_rates(network, [row for rows in self.epochs[0] for row in rows])
        self.optimizer = _optimizer(network)
        self.scheduler = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, partial(rate_factor, options, steps_an_epoch=len(self.epochs[0]))
        )
        self.scaler = torch.amp.GradScaler(device.kind, enabled=device.dtype == torch.float16)

    def step(self, rows: list[int]) -> None:
        """A step holds `accumulate` batches, and goes through the network a batch at a time."""
        self.network.train()
        while not self._backward(rows):
            self.batch_size = halved(self.batch_size)
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.scheduler.step()

    def _backward(self, rows: list[int]) -> bool:
        """Whether the memory sufficed."""
        self.optimizer.zero_grad()
        try:
            for batch in chunks(rows, self.batch_size):
                torch.autograd.backward(self.scaler.scale(self._loss(batch) / len(rows)))
        except torch.OutOfMemoryError:
            return False
        return True

    def _loss(self, rows: list[int]) -> Tensor:
        batch = collate([self.windows[row] for row in rows], self.device.name)
        with self.device.autocast():
            outputs = self.network(batch)
        loss = self.targets.losses(outputs, batch.mask, rows) @ self.weights[rows].to(self.device.name)
        if not loss.isfinite():
            raise TrainingError("Training diverged. Lower the recipe's learning_rate.")
        return loss


def _trainable(network: Network) -> list[tuple[str, nn.Parameter]]:
    return [(name, weight) for name, weight in network.named_parameters() if weight.requires_grad]


def _optimizer(network: Network) -> torch.optim.Optimizer:
    """AdamW, which is Adam without weight decay. Biases and norms never decay."""
    options, factors = network.options, network.encoder.rate_factors()
    for head in filter(None, (network.head, network.span_head)):
        factors |= dict.fromkeys(head.parameters(), options.head_rate)
    groups = defaultdict(list)
    for _, weight in _trainable(network):
        rate = options.learning_rate * factors.get(weight, 1.0)
        groups[rate, options.weight_decay if weight.ndim > 1 else 0.0].append(weight)
    return torch.optim.AdamW(
        [{"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()],
        fused=True,
    )
