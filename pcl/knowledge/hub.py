"""Helpers for taggers whose weights come through Hugging Face's libraries."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pcl.knowledge.base import checksum, quiet


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Suppress the load reports and progress bars of transformers."""
    from transformers.utils import logging

    with quiet("transformers", "huggingface_hub"):
        had_bars = logging.is_progress_bar_enabled()
        logging.disable_progress_bar()
        try:
            yield
        finally:
            if had_bars:
                logging.enable_progress_bar()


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
