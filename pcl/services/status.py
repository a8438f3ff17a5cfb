"""The champion, the backlog, and what the screen is missing."""

from dataclasses import dataclass

from pcl.db import scores
from pcl.evaluation.rates import Rate
from pcl.services.flags import count_paragraphs
from pcl.services.registry import champion
from pcl.services.thresholds import current
from pcl.services.workspace import Workspace


@dataclass(frozen=True)
class Screening:
    """Of the champion's scores. `missed` is the number of flags estimated to lie among those `cleared`."""

    cleared: int
    spot_checks: int
    spot_checks_flagged: int
    missed: int | None
    missed_interval: tuple[int, int]


@dataclass(frozen=True)
class Status:
    paragraphs: int
    pending: int
    flagged: int
    champion: str | None = None
    goal: str | None = None
    threshold: float | None = None
    screen: Screening | None = None


def status(workspace: Workspace) -> Status:
    total, pending, flagged = (count_paragraphs(workspace, each) for each in ("all", "pending", "flagged"))
    if (version := champion(workspace)) is None:
        return Status(total, pending, flagged)
    goal, threshold = current(workspace, version)
    return Status(total, pending, flagged, version, str(goal), threshold, _screening(workspace, version))


def _screening(workspace: Workspace, version: str) -> Screening | None:
    with workspace.db.read() as connection:
        cleared, checks, flagged = scores.screening(connection, version)
    if not cleared and not checks:
        return None
    misses = Rate(flagged, checks)
    low, high = (round(share * cleared) for share in misses.interval)
    missed = None if misses.value is None else round(misses.value * cleared)
    return Screening(cleared, checks, flagged, missed, (low, high))
