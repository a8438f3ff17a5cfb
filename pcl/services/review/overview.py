"""Gather the figures for the desk's overview page."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

from pcl.db import registry, runs
from pcl.db.review.overview import count_flags, count_verdicts, get_last_scoring_time, measure_backlog
from pcl.evaluation.audit import Audit, estimate_proportion
from pcl.services.review.audit import Agreement, estimate_audits, measure_agreement
from pcl.services.review.paragraphs import split_names
from pcl.services.workspace import Workspace
from pcl.stats.rates import Share

DAYS = 30

Statuses = Counter[str]  # flags by review status

_TOP = 11  # enough for the ten communities and the group that names none
_AGE_CUTS = (timedelta(hours=1), timedelta(days=1), timedelta(days=3), timedelta(days=7))
_AGES = ("Under an hour", "1 to 24 hours", "1 to 3 days", "3 to 7 days", "Over a week")


@dataclass(frozen=True)
class Version:
    name: str
    decided: int  # how many of its flags were confirmed or dismissed
    confirmed: Share | None
    audit: Audit


@dataclass(frozen=True)
class Overview:
    days: dict[date, Statuses]
    communities: dict[str, Statuses]
    sources: dict[str, Statuses]
    backlog: dict[str, Statuses]
    oldest: datetime | None
    misses: int  # paragraphs that moderators confirmed but the model had not flagged
    versions: list[Version]  # the newest first
    champion: Version | None
    agreement: Agreement
    last_run: datetime | None


def build_overview(workspace: Workspace) -> Overview:
    now = datetime.now(UTC)
    days: dict[str, Statuses] = defaultdict(Counter)
    communities: dict[str, Statuses] = defaultdict(Counter)
    sources: dict[str, Statuses] = defaultdict(Counter)
    with workspace.db.read() as connection:
        for day, source, named, status, count in count_flags(connection):
            days[day][status] += count
            sources[source or ""][status] += count
            for community in split_names(named) or ("",):
                communities[community][status] += count
        oldest, older = measure_backlog(connection, [now - age for age in _AGE_CUTS])
        verdicts = count_verdicts(connection)
        registered = [
            entry.version for entry in reversed(registry.list_versions(connection, with_pruned=True))
        ]
        champion = registry.get_champion(connection)
        last_run = max(
            filter(None, (runs.get_last_success(connection, "news"), get_last_scoring_time(connection))),
            default=None,
        )

    audited, versions = estimate_audits(workspace), {}
    for name in registered:
        confirmed = verdicts[name, True, "confirmed"]
        decided = confirmed + verdicts[name, True, "dismissed"]
        if decided or name in audited or name == champion:
            audit = audited.get(name, Audit(0))
            versions[name] = Version(name, decided, estimate_proportion(confirmed, decided), audit)
    misses = sum(n for (_, flagged, verdict), n in verdicts.items() if verdict == "confirmed" and not flagged)
    ages = zip(_AGES, pairwise([*older, 0]), strict=True)
    return Overview(
        days=_select_latest_days(days, now.date()),
        communities=_select_largest(communities),
        sources=_select_largest(sources),
        backlog={age: Counter(unreviewed=these - rest) for age, (these, rest) in ages},
        oldest=oldest,
        misses=misses,
        versions=list(versions.values()),
        champion=versions.get(champion or ""),
        agreement=measure_agreement(workspace),
        last_run=last_run,
    )


def _select_latest_days(days: dict[str, Statuses], today: date) -> dict[date, Statuses]:
    """Return the DAYS days up to today or, if none of them has a flag, up to the day of the last flag."""
    last = max((date.fromisoformat(day) for day in days if day <= today.isoformat()), default=today)
    end = today if (today - last).days < DAYS else max(last, date.min + timedelta(DAYS))
    span = (end - timedelta(back) for back in reversed(range(DAYS)))
    return {day: days.get(day.isoformat(), Counter()) for day in span}


def _select_largest(groups: dict[str, Statuses]) -> dict[str, Statuses]:
    """Return the groups with the most flags, largest first."""
    return dict(sorted(groups.items(), key=lambda group: (-group[1].total(), group[0]))[:_TOP])
