"""Run models for the review desk: score a draft, and find a paragraph's entities and sentiment words.

Each model is loaded on first use, so that the desk starts without importing PyTorch.
"""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pcl.db import registry, search
from pcl.formats.paragraphs import split_paragraphs
from pcl.records.errors import InputError, SourceUnavailableError
from pcl.records.scores import Score
from pcl.records.tags import Source, Tag, TagFailure
from pcl.services.review.paragraphs import get_paragraph
from pcl.services.versions.install import ensure_champion
from pcl.services.workspace import Workspace

if TYPE_CHECKING:
    from pcl.services.scoring.model import Model

MAX_DRAFT_CHARACTERS = 50_000
MAX_DRAFT_PARAGRAPHS = 300


@dataclass(frozen=True)
class TaggedWords:
    """A text's words grouped by their tag, or the reason why tagging is unavailable."""

    by_label: dict[str, list[str]]
    unavailable: str | None = None


class DeskModels:
    """The models that the desk has loaded. They serve one request at a time."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._lock = threading.Lock()
        self._model: Model | None = None
        self._loaded: object = None  # the version, and any threshold set for it

    def check_draft(self, draft: str) -> list[tuple[str, Score]]:
        """Return each paragraph of a draft with the champion's score. Nothing is stored."""
        draft = draft.replace("\r\n", "\n").replace("\x00", "")
        texts = split_paragraphs(draft)
        if not texts:
            raise InputError("There is no text to check.")
        if len(draft) > MAX_DRAFT_CHARACTERS or len(texts) > MAX_DRAFT_PARAGRAPHS:
            raise InputError(
                f"A draft may have up to {MAX_DRAFT_CHARACTERS:,} characters and {MAX_DRAFT_PARAGRAPHS} "
                "paragraphs. Check it in parts."
            )
        with self._lock:
            return list(zip(texts, self._load_champion().score(texts), strict=True))

    def find_tagged_words(self, paragraph_id: int, source: Source) -> TaggedWords:
        """Return a paragraph's tagged words, and tag it now if no tags are stored."""
        row = get_paragraph(self.workspace, paragraph_id)
        with self.workspace.db.read() as connection:
            tags = search.get_tags(connection, row["digest"], source)
        found = self._tag_text(row["text"], source) if tags is None else tags
        if isinstance(found, TagFailure):
            return TaggedWords({}, found.reason)
        return TaggedWords(_group_words(row["text"], found))

    def _load_champion(self) -> "Model":
        version = ensure_champion(self.workspace)
        with self.workspace.db.read() as connection:
            wanted = (version, registry.get_threshold(connection, version))
        if self._model is None or self._loaded != wanted:
            from pcl.services.scoring.model import Model

            self._model = None  # so that two are never in memory
            self._model, self._loaded = Model(self.workspace, version), wanted
        return self._model

    def _tag_text(self, text: str, source: Source) -> list[Tag] | TagFailure:
        from pcl.services.enrich.tagging import Tagging

        try:
            with self._lock:
                [document] = Tagging.installed(self.workspace, [source]).tag_texts([text])
        except SourceUnavailableError as error:
            return TagFailure(str(error))
        return document if isinstance(document, TagFailure) else list(document.tags[source])


def _group_words(text: str, tags: list[Tag]) -> dict[str, list[str]]:
    """Group a text's words by tag, joining the words of one entity (tagged B, I and E)."""
    spans: list[Tag] = []
    for tag in tags:
        part, _, label = tag.label.rpartition("-")
        if part in ("I", "E") and spans and spans[-1].label == label:
            spans[-1] = spans[-1]._replace(end=tag.end)
        else:
            spans.append(tag._replace(label=label))
    grouped: dict[str, dict[str, None]] = {}
    for start, end, label in spans:
        grouped.setdefault(label, {})[text[start:end]] = None
    return {label: list(words) for label, words in grouped.items()}
