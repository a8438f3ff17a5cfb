"""Scoring: any text on request, and the stored paragraphs that wait for it."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

from pcl.chunks import chunks
from pcl.db import scores
from pcl.models.artifact import load_ensemble
from pcl.models.device import Device
from pcl.progress import progress
from pcl.records import Document, Score
from pcl.services.counts import Counts
from pcl.services.flags import count_paragraphs, paragraph_pages
from pcl.services.registry import manifest_of, model_folder
from pcl.services.tagging import Tagging
from pcl.services.workspace import Workspace
from pcl.text import has_words

log = logging.getLogger(__name__)

_TEXTS_AT_A_TIME = {"cpu": 256, "cuda": 4096}


class Model:
    """One version, loaded and ready to score. It stays that version whatever is promoted later."""

    def __init__(self, workspace: Workspace, version: str | None = None, *, store_tags: bool = False) -> None:
        self.manifest = manifest_of(workspace, version)
        self.version = self.manifest.version
        self.threshold = self.manifest.threshold
        device = Device.choose(workspace.settings.device)
        self.ensemble = load_ensemble(model_folder(workspace, self.version), device)
        self.tagging = Tagging(workspace, self.manifest.taggers, store=store_tags)
        self.page_size = _TEXTS_AT_A_TIME[device.kind]

    def score(self, texts: Iterable[str]) -> list[Score]:
        """One score for each text, in order."""
        if isinstance(texts, str):
            raise TypeError("score() takes a list of strings; for one text, pass [text].")
        texts = list(texts)
        if wrong := [text for text in texts if not isinstance(text, str)]:
            raise TypeError(f"score() takes strings, and was given {wrong[0]!r}.")
        return [score for page in chunks(texts, self.page_size) for score in self._score(page)]

    def _score(self, texts: list[str]) -> list[Score]:
        worded = list(dict.fromkeys(filter(has_words, texts)))
        documents = dict(zip(worded, self.tagging.documents(worded), strict=True))
        found = {
            text: Score(not_scored_reason=why) for text, why in documents.items() if isinstance(why, str)
        }
        if ready := [document for document in documents.values() if isinstance(document, Document)]:
            found |= zip((document.text for document in ready), self.ensemble.score(ready), strict=True)
        return [found.get(text, Score(not_scored_reason="the text has no words")) for text in texts]


@dataclass
class Scored(Counts):
    scored: int = 0
    flagged: int = 0
    not_scored: int = 0


def score_paragraphs(workspace: Workspace, *, rescore: bool = False) -> Scored:
    """With the champion: those that have no score, or all of them. Each page is stored as it is done."""
    version = manifest_of(workspace).version
    selection: scores.Selection = "all" if rescore else "pending"
    counts = Scored()
    if total := count_paragraphs(workspace, selection):
        model = Model(workspace, version, store_tags=True)
        with progress("Scoring", total, "paragraphs") as bar:
            for page in paragraph_pages(workspace, selection, model.page_size):
                found = model.score(page.values())
                with workspace.db.write() as connection:
                    scores.store(connection, version, model.threshold, dict(zip(page, found, strict=True)))
                counts.scored += sum(score.flagged is not None for score in found)
                counts.flagged += sum(score.flagged is True for score in found)
                counts.not_scored += sum(score.flagged is None for score in found)
                bar.update(len(page))
    with workspace.db.read() as connection:
        if older := scores.count_from_other_versions(connection, version):
            log.info(
                "%s paragraph(s) keep an earlier model's score. `pcl score --rescore` renews them.",
                f"{older:,}",
            )
    return counts
