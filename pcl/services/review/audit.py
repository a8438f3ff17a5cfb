"""The blind audit: drawing paragraphs, and what the answers and the second reviews show."""

import random
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from pcl.db import Connection
from pcl.db.review import audit, queue
from pcl.evaluation.audit import Answer, Audit, Share, estimate, kappa, keep, proportion, stratum
from pcl.services.workspace import Workspace

_PICKS_AT_A_TIME = 48
_TRIES = 4


@dataclass(frozen=True)
class Agreement:
    pairs: int
    share: Share | None
    kappa: float | None
    disputed: list[dict[str, Any]]


def draw(connection: Connection, moderator: str, rng: random.Random) -> int | None:
    """A paragraph for this moderator to judge blind.

    A drawn paragraph that has a verdict already stays in the sample, answered by that verdict. To leave it
    out would leave the flags that the queue reaches last to stand for all of them.
    """
    if unanswered := queue.next_draw(connection, moderator):
        return unanswered
    ids = audit.highest_id(connection)
    for _ in range(_TRIES if ids else 0):
        picks = [rng.randint(1, ids) for _ in range(_PICKS_AT_A_TIME)]
        scored = audit.scored(connection, picks)
        for score in (scored[pick] for pick in picks if pick in scored):
            name = stratum(score.probability, score.flagged)
            if chance := keep(rng, name, ids):
                audit.add_draw(connection, score, name, chance)
                if not score.status and queue.is_open(connection, moderator, score.paragraph_id, "audit"):
                    return int(score.paragraph_id)
    return None


def audits(workspace: Workspace) -> dict[str, Audit]:
    """By model version."""
    answers = defaultdict(list)
    with workspace.db.read() as connection:
        for row in audit.answered(connection):
            answers[row.model_version].append(
                Answer(row.paragraph_id, row.sampling_probability, row.flagged, row.status == "confirmed")
            )
    return {version: estimate(each) for version, each in answers.items()}


def agreement(workspace: Workspace) -> Agreement:
    with workspace.db.read() as connection:
        rows = audit.second_reviews(connection)
    disputed = [row._asdict() for row in rows if row.first != row.second]
    pairs = [(row.first == "confirmed", row.second == "confirmed") for row in rows]
    return Agreement(len(rows), proportion(len(rows) - len(disputed), len(rows)), kappa(pairs), disputed)
