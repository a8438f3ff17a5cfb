"""Pretrained encoders and their tokenizers, from the Hugging Face Hub or a folder."""

from typing import Any

from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging as transformers_logging

from pcl.errors import TrainingError, first_line


def load_pretrained(name: str) -> tuple[Any, Tokenizer]:
    transformers_logging.set_verbosity_error()  # it would report the unused language-model head
    transformers_logging.disable_progress_bar()
    try:
        transformer = AutoModel.from_pretrained(name, dtype="float32")
        tokenizer: Any = AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise TrainingError(
            f"The encoder {name} can't be loaded: {first_line(error)} "
            "Check its name and the connection to huggingface.co, or give a folder as the recipe's `encoder`."
        ) from error
    return transformer, tokenizer.backend_tokenizer
