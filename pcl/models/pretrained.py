"""Load pretrained encoders and their tokenizers from the Hugging Face Hub or a folder."""

from typing import Any

from tokenizers import Tokenizer
from transformers import AutoModel, AutoModelForMaskedLM, AutoTokenizer
from transformers.utils import logging as transformers_logging

from pcl.progress import hide_bar
from pcl.records.errors import TrainingError, first_line


def load_pretrained(name: str, revision: str = "main") -> tuple[Any, Tokenizer]:
    transformer, _, tokenizer = _load(AutoModel, name, revision)
    return transformer, tokenizer.backend_tokenizer


def load_masked_lm(name: str) -> tuple[Any, Any]:
    """Return the encoder with its masked-language-model head, and its transformers tokenizer."""
    model, missing, tokenizer = _load(AutoModelForMaskedLM, name)
    if missing or tokenizer.mask_token is None:
        raise TrainingError(f"{name} can't guess a masked word, so it can't take a cloze prompt.")
    return model, tokenizer


def _load(kind: Any, name: str, revision: str = "main") -> tuple[Any, set[str], Any]:
    """Return the model, the names of the weights that its files lack, and the tokenizer."""
    transformers_logging.set_verbosity_error()  # it would report an unused head
    transformers_logging.set_tqdm_hook(hide_bar)
    try:
        model, loading = kind.from_pretrained(
            name, revision=revision, dtype="float32", output_loading_info=True
        )
        tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
    except Exception as error:  # the Hub's client passes on the errors of a proxy, TLS and its own transport
        raise TrainingError(
            f"The encoder {name} can't be loaded ({type(error).__name__}: {first_line(error).rstrip('.')}). "
            "Check its name, the connection to huggingface.co, and any proxy in https_proxy or all_proxy. "
            "Without a connection, copy the Hugging Face cache from another machine and set HF_HUB_OFFLINE=1."
        ) from error
    return model, loading["missing_keys"], tokenizer
