"""What every tagger has in common."""

import hashlib
import logging
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pcl.records.tags import Source, Tag, TagFailure

ALLOW_DOWNLOADS = "set PCL_DOWNLOAD_KNOWLEDGE=true"

# Raise a source's number with any change to this package that can change its tags.
_REVISIONS: dict[Source, int] = {"entities": 1, "dependencies": 1, "coreference": 1, "sentiment": 1}


@dataclass(frozen=True)
class TaggerOptions:
    folder: Path
    """Where downloaded resources go. NLTK_DATA and STANZA_RESOURCES_DIR are honoured too."""
    download: bool
    """False never fetches Stanza or NLTK resources, or an index of them."""
    device: str = "cpu"
    entity_model: str = "stanza"
    """`stanza`, or the name or folder of a Hugging Face token classifier."""
    stanza_models: Path | None = None
    """A folder of the user's own Stanza models, used in place of the published ones."""


class Tagger(Protocol):
    version: str
    """Names the tagger. It changes with the weights and with our mapping, and with nothing else."""

    def tag(self, texts: Sequence[str]) -> list[list[Tag]]:
        """For each text, sorted word-level spans that don't overlap. O and UNK are left out."""
        ...


def tag_each(tagger: Tagger, texts: Sequence[str]) -> list[list[Tag] | TagFailure]:
    """For each text its tags, or the reason why it has none, so that one odd paragraph fails alone."""
    try:
        return list(tagger.tag(texts))
    except Exception as error:
        if len(texts) == 1:
            return [TagFailure(one_line(error))]
    # Outside the handler, whose traceback would keep the tensors of an out-of-memory batch alive.
    return [tag_each(tagger, [text])[0] for text in texts]


def one_line(error: BaseException) -> str:
    """The start of a library's error, which may be empty or run over many lines."""
    message = " ".join(str(error).split()).rstrip(".")
    if len(message) > 200:
        message = message[:200] + "…"
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def version_of(source: Source, name: str, resources: str) -> str:
    return f"{name}-r{_REVISIONS[source]}-{resources}"


def checksum(parts: Iterable[Path | bytes]) -> str:
    """Of contents alone, so that moving or renaming files leaves stored tags valid."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        else:
            total.update(hashlib.sha256(part).digest())
    return total.hexdigest()[:12]


_QUIET = threading.RLock()


@contextmanager
def quiet(*libraries: str) -> Iterator[None]:
    """Holds back warnings and the libraries' logs. Both are global state, so threads take turns."""
    with _QUIET, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        levels = {logger: logger.level for logger in map(logging.getLogger, libraries)}
        for logger in levels:
            logger.setLevel(logging.CRITICAL)
        try:
            yield
        finally:
            for logger, level in levels.items():
                logger.setLevel(level)
