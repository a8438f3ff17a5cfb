"""Train one low-rank adapter of the bundled model.

`python -m bundle.train OPEN_TEXT FOLDER NAME`, where NAME is 1-roberta, 2-roberta or 3-roberta. The first
run trains on the general labels. A second run finds the adapter in FOLDER, and trains it further with the
hard labels added.
"""

import random
import re
import sys
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from scipy.special import logit
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from bundle import corpus
from bundle.batches import draw_batches, make_examples
from pcl.config.recipes import load_recipe
from pcl.config.recipes.schema import Roberta
from pcl.models.artifact.adapter import save_adapter
from pcl.models.batches import Batch
from pcl.models.device import Device
from pcl.models.families.roberta import RobertaEncoder
from pcl.models.memory import reuse_freed_memory
from pcl.models.network import Network
from pcl.models.pretrained import load_pretrained
from pcl.models.training.schedule import compute_rate_factor
from pcl.records.labels import Label

RECIPE = load_recipe(str(Path(__file__).with_name("recipe.toml")))
REVISIONS = {
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
EPOCH = 4000
SMALL_RANK = 64  # of the third member and the screen


def add_low_rank(linear: nn.Linear, rank: int) -> None:
    """Freeze the layer's weight, and add the product of two trainable factors to it."""
    linear.weight.requires_grad_(False)
    linear.up = up = nn.Parameter(torch.zeros(linear.out_features, rank))
    linear.down = down = nn.Parameter(torch.randn(rank, linear.in_features) / linear.in_features**0.5)
    linear.register_forward_hook(lambda _, inputs, output: output + inputs[0] @ down.T @ up.T)


def build_low_rank_network(options: Roberta, rank: int) -> Network:
    """Build a network whose trainable weights are low-rank factors, biases, norms and the output layers."""
    torch.manual_seed(options.seed)
    transformer, tokenizer = load_pretrained(options.encoder, REVISIONS[options.encoder])
    network = Network(options, RobertaEncoder(options, transformer), tokenizer)
    network.reader.sentences = False  # sentences are texts of their own here
    for module in list(network.encoder.modules()):
        if isinstance(module, nn.Linear) and module.weight.requires_grad:
            add_low_rank(module, rank)
    return network


def compute_loss(network: Network, batch: Batch, targets: Tensor, tokens: Tensor, device: Device) -> Tensor:
    batch = Batch(batch.ids.to(device.name), batch.mask.to(device.name), batch.tags)
    with device.autocast():
        outputs = network(batch)
    losses = binary_cross_entropy_with_logits(outputs.text, targets.to(device.name), reduction="none")
    loss = losses[:, 0].mean() + network.options.category_loss * losses[:, 1:].mean()
    if outputs.tokens is None or not isinstance(network.options, Roberta):
        return loss
    by_token = binary_cross_entropy_with_logits(outputs.tokens, tokens.to(device.name), reduction="none")
    return loss + network.options.span_loss * ((by_token * batch.mask).sum(1) / batch.mask.sum(1)).mean()


@reuse_freed_memory()
def train_adapter(
    network: Network, options: Roberta, general: list[Label], hard: list[Label], surrounded_share: float
) -> None:
    """Train the network in place. `surrounded_share` of the texts are put among neutral sentences."""
    device, rng = Device.choose(), random.Random(options.seed + len(hard))
    examples, hard_examples = make_examples(general, options, rng), make_examples(hard, options, rng)
    batches = draw_batches(examples, hard_examples, network.reader, options.batch_size, surrounded_share, rng)
    if not hard:
        with torch.no_grad():
            network.head.bias.copy_(torch.tensor(np.mean([logit(each.targets) for each in examples], axis=0)))
    network.to(device.name).train()
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, options.learning_rate, weight_decay=0, fused=True)
    steps = EPOCH // options.batch_size
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, partial(compute_rate_factor, options, steps_per_epoch=steps)
    )
    for epoch in range(1, options.epochs + 1):
        total = 0.0
        for batch in islice(batches, steps):
            loss = compute_loss(network, *batch, device)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
            optimizer.step()
            schedule.step()
            total += loss.item()
        print(f"Epoch {epoch}: loss {total / steps:.4f}", flush=True)


def name_trainable_weights(network: Network) -> dict[str, nn.Parameter]:
    """Return the weights of the adapter, by their names in its file."""
    return {
        re.sub(r"\.(up|down)$", r".weight.\1", name): weight
        for name, weight in network.named_parameters()
        if weight.requires_grad
    }


def load_trainable_weights(network: Network, adapter: Path) -> dict[str, Tensor]:
    """Copy an adapter's weights into the network without merging them, and return them."""
    saved = load_file(adapter)
    for key, weight in name_trainable_weights(network).items():
        weight.data.copy_(saved[key])
    return saved


def main(open_text: str, folder: str, name: str) -> None:
    first, second, third = RECIPE.members
    # The third reads only whole paragraphs, so it needs more practice at finding one sentence in them.
    options, rank, surrounded_share = {
        "1-roberta": (first, 32, 0.06),
        "2-roberta": (second, 32, 0.06),
        "3-roberta": (third, SMALL_RANK, 0.2),
    }[name]
    assert isinstance(options, Roberta)
    general, hard = corpus.read_training_labels(corpus.read_open_text(Path(open_text)))
    network = build_low_rank_network(options, rank)
    weights = name_trainable_weights(network)
    if (path := Path(folder, f"{name}.safetensors")).exists():
        earlier = load_trainable_weights(network, path)
        shorter = {"epochs": options.epochs * 2 // 3, "learning_rate": options.learning_rate * 0.7}
        train_adapter(network, options.model_copy(update=shorter), general, hard, surrounded_share)
        if options == third:  # so small a network forgets too much, unless it is averaged with its start
            for key, weight in weights.items():
                weight.data.lerp_(earlier[key].to(weight), 0.5)
    else:
        train_adapter(network, options, general, [], surrounded_share)
    save_adapter(path, weights, options, REVISIONS[options.encoder])


if __name__ == "__main__":
    main(*sys.argv[1:])
