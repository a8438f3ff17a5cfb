"""One version, loaded: from texts to scores."""

from collections.abc import Iterable
from dataclasses import replace

from pcl.chunks import chunks
from pcl.models.artifact.load import load_ensemble, load_screen
from pcl.models.cascade import Screen, is_spot_check
from pcl.models.device import Device
from pcl.records.scores import Score
from pcl.records.tags import Document
from pcl.services.enrich.tagging import Tagging
from pcl.services.versions.registry import manifest_of, model_folder
from pcl.services.versions.thresholds import cuts_of
from pcl.services.workspace import Workspace
from pcl.stats.pooling import taken
from pcl.text.language import foreign_reason
from pcl.text.words import has_words

_TEXTS_A_PAGE = {"cpu": 256, "cuda": 4096}
_PAGES_WITH_A_SCREEN = 4


class Model:
    """It keeps its version and its threshold, whatever is promoted or set later."""

    def __init__(
        self,
        workspace: Workspace,
        version: str | None = None,
        *,
        store_tags: bool = False,
        threshold: float | None = None,
    ) -> None:
        self.manifest = manifest_of(workspace, version)
        self.version = self.manifest.version
        self.threshold, screen_cut = cuts_of(workspace, self.version, threshold)
        device, folder = Device.choose(workspace.settings.device), model_folder(workspace, self.version)
        self.ensemble = load_ensemble(folder, device, self.threshold)
        self.screen = load_screen(folder, device, screen_cut)
        self.tagging = Tagging(workspace, self.manifest.taggers, store=store_tags)
        self._page_size = _TEXTS_A_PAGE[device.kind]

    def score(self, texts: Iterable[str], *, exhaustive: bool = False) -> list[Score]:
        """One score for each text, in order. With `exhaustive`, the screen clears none."""
        if isinstance(texts, str):
            raise TypeError("score() takes a list of strings; for one text, pass [text].")
        texts = list(texts)
        if wrong := [text for text in texts if not isinstance(text, str)]:
            raise TypeError(f"score() takes strings, and was given {wrong[0]!r}.")
        reasons = {text: foreign_reason(text) for text in texts}
        found = {text: Score(not_scored_reason=why) for text, why in reasons.items() if why}
        for page in chunks((text for text in reasons if text not in found), self.page_size(exhaustive)):
            found |= self.score_english(page, exhaustive)
        return [found[text] for text in texts]

    def page_size(self, exhaustive: bool) -> int:
        return self._page_size * (_PAGES_WITH_A_SCREEN if self.screen and not exhaustive else 1)

    def score_english(self, texts: Iterable[str], exhaustive: bool) -> dict[str, Score]:
        """The cascade. Identical texts are scored once."""
        distinct = dict.fromkeys(texts)
        found = {
            text: Score(not_scored_reason="the text has no words") for text in distinct if not has_words(text)
        }
        waiting = [text for text in distinct if text not in found]
        screen = None if exhaustive else self.screen
        cleared = screen.cleared(waiting) if screen and waiting else {}
        waiting = [text for text in waiting if text not in cleared or is_spot_check(text)]
        tagged = dict(zip(waiting, self.tagging.documents(waiting), strict=True))
        found |= {text: Score(not_scored_reason=why) for text, why in tagged.items() if isinstance(why, str)}
        if ready := [document for document in tagged.values() if isinstance(document, Document)]:
            found |= self._by_members(ready, screen, cleared)
        return {text: _screened(probability) for text, probability in cleared.items()} | found

    def _by_members(
        self, documents: list[Document], screen: Screen | None, cleared: dict[str, float]
    ) -> dict[str, Score]:
        """The best member reads them all, and the others what it does not clear. Spot checks go to all."""
        texts, first = [document.text for document in documents], self.ensemble.first(documents)
        if screen:
            cleared = cleared | screen.cleared_by_first(self.ensemble, texts, first)
        found = {text: _screened(cleared[text]) for text in texts if text in cleared}
        if rows := [row for row, text in enumerate(texts) if text not in cleared or is_spot_check(text)]:
            scores = self.ensemble.score([documents[row] for row in rows], taken(first, texts, rows))
            for row, score in zip(rows, scores, strict=True):
                found[texts[row]] = replace(score, spot_check=texts[row] in cleared)
        return found


def _screened(probability: float) -> Score:
    return Score(probability, flagged=False, stage="screen")
