"""Word vectors for the CNN and the BiLSTM, each with the tokenizer that indexes them."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
from torch import Tensor

from pcl.config.recipes.schema import OnWordVectors
from pcl.models.pretrained import load_pretrained
from pcl.records.errors import TrainingError, first_line

_UNKNOWN = "[unknown word]"
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")


def load_word_vectors(options: OnWordVectors) -> tuple[Tensor, Tokenizer]:
    """Return the table of vectors, [vocabulary, dimensions], and its tokenizer."""
    if options.vectors is None:
        return _derive_from_encoder(options.encoder, options.dimensions)
    return _load_with_gensim(options.vectors, options.vocabulary)


def _derive_from_encoder(name: str, dimensions: int) -> tuple[Tensor, Tokenizer]:
    """Reduce an encoder's subword embeddings with PCA, and scale them like typical word vectors."""
    transformer, tokenizer = load_pretrained(name)
    table = transformer.get_input_embeddings().weight.detach()
    table = table - table.mean(dim=0)
    axes = torch.linalg.eigh(table.T @ table).eigenvectors[:, -dimensions:]
    vectors = table @ axes
    return vectors * (0.3 / vectors.std()), tokenizer


def _load_with_gensim(name_or_file: str, limit: int) -> tuple[Tensor, Tokenizer]:
    """Load the vectors of the `limit` most frequent words. All other words share a zero vector."""
    try:
        keyed = _read(Path(name_or_file), limit) if Path(name_or_file).exists() else _download(name_or_file)
    except ImportError as error:
        raise TrainingError(
            "Word vectors need gensim: install pcl-moderation[vectors], on Python 3.13 or older."
        ) from error
    except (OSError, ValueError, EOFError) as error:
        raise TrainingError(
            f"The word vectors {name_or_file} can't be loaded: {first_line(error)}. "
            "Give a word2vec, GloVe or fastText file, or a name that gensim's downloader knows."
        ) from error
    words = keyed.index_to_key[:limit]
    vocabulary = {word: index for index, word in enumerate([_UNKNOWN, *words]) if word}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token=_UNKNOWN))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    if all(word == word.lower() for word in words[:1000] if word):
        tokenizer.normalizer = normalizers.Lowercase()
    table = torch.tensor(keyed.vectors[:limit], dtype=torch.float32)
    return torch.cat([torch.zeros_like(table[:1]), table]), tokenizer


def _read(path: Path, limit: int) -> Any:
    from gensim.models import KeyedVectors, fasttext
    from gensim.utils import open as open_packed

    with open_packed(str(path), "rb") as file:
        head = file.readline(100)
    if head.startswith(_FASTTEXT_MAGIC):
        return fasttext.load_facebook_vectors(str(path))
    is_glove = not all(field.isdigit() for field in head.split())  # word2vec files start with their shape
    binary = ".bin" in path.suffixes
    return KeyedVectors.load_word2vec_format(str(path), binary=binary, no_header=is_glove, limit=limit)


def _download(name: str) -> Any:
    from gensim import downloader

    with contextlib.redirect_stdout(sys.stderr):
        return downloader.load(name)
