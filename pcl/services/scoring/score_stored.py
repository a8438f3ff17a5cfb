"""Scoring the stored paragraphs that wait for it."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

from pcl.db import scores
from pcl.progress import progress
from pcl.records.scores import Goal, Score
from pcl.services.counts import Counts
from pcl.services.flags.listing import count_paragraphs
from pcl.services.scoring.claims import claimed_pages
from pcl.services.scoring.language import foreign_paragraphs
from pcl.services.versions.registry import manifest_of
from pcl.services.versions.thresholds import Outlook, adopt, apply_threshold, outlook
from pcl.services.workspace import Workspace

log = logging.getLogger(__name__)

_ROUNDS_FOR_A_GOAL = 10


@dataclass
class Scored(Counts):
    scored: int = 0
    flagged: int = 0
    not_scored: int = 0

    def add(self, found: Collection[Score]) -> None:
        self.scored += sum(score.flagged is not None for score in found)
        self.flagged += sum(score.flagged is True for score in found)
        self.not_scored += sum(score.flagged is None for score in found)


def score_paragraphs(
    workspace: Workspace, version: str | None = None, *, rescore: bool = False, exhaustive: bool = False
) -> Scored:
    """Those that have no score, or all of them, with the version that is champion at the start.

    Each page is stored as it is done. An exhaustive run also takes up what a screen has cleared before.
    """
    version = manifest_of(workspace, version).version
    apply_threshold(workspace, version)
    selection: scores.Selection = "all" if rescore else "pending or screened" if exhaustive else "pending"
    counts = Scored()
    if total := count_paragraphs(workspace, selection):
        from pcl.services.scoring.model import Model  # PyTorch is slow to import, and often nothing waits

        model = Model(workspace, version, store_tags=True)
        with progress("Scoring", total, "paragraphs") as bar:
            for page in claimed_pages(workspace, selection, model.page_size(exhaustive)):
                foreign = foreign_paragraphs(workspace, page)
                english = {key: text for key, text in page.items() if key not in foreign}
                by_text = model.score_english(english.values(), exhaustive)
                found = {key: by_text[text] for key, text in english.items()}
                found |= {key: Score(not_scored_reason=why) for key, why in foreign.items()}
                with workspace.db.write() as connection:
                    scores.store(connection, version, model.threshold, found)
                counts.add(found.values())
                bar.update(len(page))
    with workspace.db.read() as connection:
        if older := scores.count_from_other_versions(connection, version):
            log.info(
                "%s paragraph(s) keep an earlier model's score. `pcl score --rescore` renews them.",
                f"{older:,}",
            )
    return counts


def set_goal(workspace: Workspace, goal: Goal) -> Outlook:
    """For the champion and its stored scores.

    A lower threshold sends cleared paragraphs to the ensemble, which may rank them otherwise than the screen
    did. A goal for the volume is then worked out again.
    """
    expected = outlook(workspace, goal)
    for _ in range(_ROUNDS_FOR_A_GOAL):
        adopt(workspace, adopted := expected)
        score_paragraphs(workspace)
        if (expected := outlook(workspace, goal)).threshold == adopted.threshold:
            break
    return outlook(workspace)
