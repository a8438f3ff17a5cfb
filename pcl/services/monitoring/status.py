"""The state of a home: the champion, the last runs, the backlog, and the day beside those before."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pcl.db import health, scores
from pcl.evaluation import drift
from pcl.services.flags.listing import count_paragraphs
from pcl.services.runs import Run, last_runs
from pcl.services.versions.registry import champion
from pcl.services.workspace import Workspace
from pcl.stats.rates import Rate

DAY = timedelta(days=1)
USUAL_DAYS = 14
ENOUGH_PARAGRAPHS = 500


@dataclass(frozen=True)
class Screening:
    """Of the champion's scores. `missed` is the number of flags estimated to lie among those `cleared`."""

    cleared: int
    spot_checks: int
    spot_checks_flagged: int
    missed: int | None
    missed_interval: tuple[int, int]


@dataclass(frozen=True)
class Day:
    """What came in during the last 24 hours. The figures are None where there is not enough data."""

    paragraphs: int
    rejected_rows: int
    unreadable_inputs: int
    flag_rate: float | None = None
    usual_flag_rate: float | None = None
    flag_change: str | None = None
    drift: float | None = None


@dataclass(frozen=True)
class Status:
    champion: str | None
    paragraphs: int
    pending: int
    pending_since: datetime | None
    flagged: int
    rejected_rows: int
    day: Day
    screen: Screening | None
    runs: list[Run]


def status(workspace: Workspace) -> Status:
    total, pending, flagged = (count_paragraphs(workspace, each) for each in ("all", "pending", "flagged"))
    version, now = champion(workspace), datetime.now(UTC)
    start = now - DAY
    with workspace.db.read() as connection:
        since = health.waiting_since(connection) if pending else None
        rejected, recent, unreadable = health.rejected(connection, start)
        came_in = health.ingested(connection, start)
        today, usual = (
            health.spread(connection, version or "", *period, drift.EDGES)
            for period in ((start, now), (start - USUAL_DAYS * DAY, start))
        )
    rate, usual_rate = (Rate(flags, scored) for flags, scored, *_ in (today, usual))
    comparable = min(rate.total, usual_rate.total) >= ENOUGH_PARAGRAPHS
    day = Day(
        paragraphs=came_in,
        rejected_rows=recent - unreadable,
        unreadable_inputs=unreadable,
        flag_rate=rate.value if rate.total >= ENOUGH_PARAGRAPHS else None,
        usual_flag_rate=usual_rate.value if usual_rate.total >= ENOUGH_PARAGRAPHS else None,
        flag_change=rate.change_from(usual_rate) if comparable else None,
        drift=drift.stability_index(today[1:], usual[1:]) if comparable else None,
    )
    screen = _screening(workspace, version) if version else None
    return Status(version, total, pending, since, flagged, rejected, day, screen, last_runs(workspace))


def _screening(workspace: Workspace, version: str) -> Screening | None:
    with workspace.db.read() as connection:
        cleared, checks, flagged = scores.screening(connection, version)
    if not cleared and not checks:
        return None
    misses = Rate(flagged, checks)
    low, high = (round(share * cleared) for share in misses.interval)
    missed = None if misses.value is None else round(misses.value * cleared)
    return Screening(cleared, checks, flagged, missed, (low, high))
