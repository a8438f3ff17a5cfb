"""Collect the status: the champion, the last runs, the backlog, and how today compares with earlier days."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pcl.db import Connection, registry, scores
from pcl.db.counts import health
from pcl.db.review.overview import count_verdicts
from pcl.evaluation import drift
from pcl.services.flags.listing import count_paragraphs
from pcl.services.runs import Run, list_last_runs
from pcl.services.versions.learning_progress import LEARNT_PREFIX, LearningProgress, read_learning_progress
from pcl.services.versions.registry import get_champion
from pcl.services.workspace import Workspace
from pcl.stats.rates import Rate

DAY = timedelta(days=1)
USUAL_DAYS = 14
ENOUGH_PARAGRAPHS = 500


@dataclass(frozen=True)
class Screening:
    """How the champion's screen, its fast first stage, has done.

    `cleared` counts the paragraphs that it passed as clean without the full ensemble. Spot checks are a
    random sample that the ensemble scored anyway. `missed` estimates from them how many cleared paragraphs
    should be flags.
    """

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
class Confirmed:
    """How many of a version's flags the moderators confirmed, of those that they confirmed or dismissed."""

    version: str
    confirmed: int
    decided: int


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
    learning: LearningProgress
    confirmed: list[Confirmed]  # the newest version first


def read_status(workspace: Workspace) -> Status:
    total, pending, flagged = (count_paragraphs(workspace, kind) for kind in ("all", "pending", "flagged"))
    version, now = get_champion(workspace), datetime.now(UTC)
    start = now - DAY
    with workspace.db.read() as connection:
        since = health.get_oldest_pending_time(connection) if pending else None
        rejected, recent, unreadable = health.count_rejected(connection, start)
        ingested = health.count_ingested(connection, start)
        earliest = _find_start_of_fair_scores(connection, version) or start - USUAL_DAYS * DAY
        today, usual = (
            health.count_score_distribution(
                connection, version or "", max(first, earliest), last, drift.EDGES
            )
            for first, last in ((start, now), (start - USUAL_DAYS * DAY, start))
        )
    rate, usual_rate = (Rate(flags, scored) for flags, scored, *_ in (today, usual))
    comparable = min(rate.total, usual_rate.total) >= ENOUGH_PARAGRAPHS
    day = Day(
        paragraphs=ingested,
        rejected_rows=recent - unreadable,
        unreadable_inputs=unreadable,
        flag_rate=rate.value if rate.total >= ENOUGH_PARAGRAPHS else None,
        usual_flag_rate=usual_rate.value if usual_rate.total >= ENOUGH_PARAGRAPHS else None,
        flag_change=rate.change_from(usual_rate) if comparable else None,
        drift=drift.compute_stability_index(today[1:], usual[1:]) if comparable else None,
    )
    screen = _measure_screen(workspace, version) if version else None
    runs, learning = list_last_runs(workspace), read_learning_progress(workspace)
    confirmed = _count_confirmed(workspace)
    return Status(version, total, pending, since, flagged, rejected, day, screen, runs, learning, confirmed)


def _find_start_of_fair_scores(connection: Connection, version: str | None) -> datetime | None:
    """Return when a learnt version was made. Of the news before that, it has rescored only the flags."""
    learnt = (
        entry for entry in registry.list_versions(connection) if entry.version.startswith(LEARNT_PREFIX)
    )
    return next((entry.created_at for entry in learnt if entry.version == version), None)


def _count_confirmed(workspace: Workspace) -> list[Confirmed]:
    with workspace.db.read() as connection:
        verdicts, versions = count_verdicts(connection), registry.list_versions(connection, with_pruned=True)
    counts = []
    for version, *_ in reversed(versions):
        confirmed, dismissed = (verdicts[version, True, verdict] for verdict in ("confirmed", "dismissed"))
        if confirmed or dismissed:
            counts.append(Confirmed(version, confirmed, confirmed + dismissed))
    return counts


def _measure_screen(workspace: Workspace, version: str) -> Screening | None:
    with workspace.db.read() as connection:
        cleared, checks, flagged = scores.count_screened(connection, version)
    if not cleared and not checks:
        return None
    misses = Rate(flagged, checks)
    low, high = (round(share * cleared) for share in misses.interval)
    missed = None if misses.value is None else round(misses.value * cleared)
    return Screening(cleared, checks, flagged, missed, (low, high))
