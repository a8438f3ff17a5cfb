"""Helpers for taggers whose weights come through Hugging Face's libraries."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pcl.knowledge.base import checksum, quiet
from pcl.progress import hide_bar


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Suppress the load reports and progress bars of transformers. Downloads still show theirs."""
    from transformers.utils import logging

    with quiet("transformers", "huggingface_hub"):
        previous_hook = logging.set_tqdm_hook(hide_bar)
        try:
            yield
        finally:
            logging.set_tqdm_hook(previous_hook)


def hash_encoder(model: Any, tokenizer: Any) -> str:
    """Hash the loaded weights and vocabulary, so that name, folder and file format make no difference."""
    import torch

    def parts() -> Iterator[bytes]:
        yield json.dumps(tokenizer.get_vocab(), sort_keys=True).encode()
        for name, weight in sorted(model.named_parameters()):
            # Taggers don't use the pooler, and a checkpoint without one gets a new random one each time.
            if "pooler" not in name:
                yield weight.detach().to("cpu", torch.float32).numpy().tobytes()

    return checksum(parts())
