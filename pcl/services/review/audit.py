"""Draw paragraphs for the blind audit, and estimate precision, recall and moderators' agreement.

In the blind audit, moderators judge a random sample of scored paragraphs without seeing the scores.
"""

import random
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from pcl.db import Connection
from pcl.db.review import audit, queue
from pcl.evaluation.audit import (
    Answer,
    Audit,
    compute_kappa,
    estimate_accuracy,
    estimate_proportion,
    find_stratum,
    keep_pick,
)
from pcl.services.workspace import Workspace
from pcl.stats.rates import Share

_PICKS_AT_A_TIME = 48
_TRIES = 4


@dataclass(frozen=True)
class Agreement:
    pairs: int
    share: Share | None
    kappa: float | None
    disputed: list[dict[str, Any]]


def draw_paragraph(connection: Connection, moderator: str, rng: random.Random) -> int | None:
    """Return a paragraph for this moderator to judge blind, or None if none was found.

    A drawn paragraph that already has a verdict stays in the sample, with that verdict as its answer.
    Dropping it would bias the sample towards the flags that the queue reaches last.
    """
    if unanswered := queue.find_next_draw(connection, moderator):
        return unanswered
    highest_id = audit.get_highest_id(connection)
    for _ in range(_TRIES if highest_id else 0):
        picks = [rng.randint(1, highest_id) for _ in range(_PICKS_AT_A_TIME)]
        scored = audit.get_scores(connection, picks)
        for score in (scored[pick] for pick in picks if pick in scored):
            name = find_stratum(score.probability, score.flagged)
            if chance := keep_pick(rng, name, highest_id):
                audit.add_draw(connection, score, name, chance)
                if not score.status and queue.is_open(connection, moderator, score.paragraph_id, "audit"):
                    return int(score.paragraph_id)
    return None


def estimate_audits(workspace: Workspace) -> dict[str, Audit]:
    """Return the audit's estimates for each model version."""
    answers = defaultdict(list)
    with workspace.db.read() as connection:
        for row in audit.list_answered(connection):
            confirmed = row.status == "confirmed"
            answer = Answer(row.paragraph_id, row.sampling_probability, row.flagged, confirmed)
            answers[row.model_version].append(answer)
    return {version: estimate_accuracy(of_version) for version, of_version in answers.items()}


def measure_agreement(workspace: Workspace) -> Agreement:
    """Measure how often first and second reviews agree."""
    with workspace.db.read() as connection:
        rows = audit.list_second_reviews(connection)
    disputed = [row._asdict() for row in rows if row.first != row.second]
    pairs = [(row.first == "confirmed", row.second == "confirmed") for row in rows]
    return Agreement(
        len(rows), estimate_proportion(len(rows) - len(disputed), len(rows)), compute_kappa(pairs), disputed
    )
