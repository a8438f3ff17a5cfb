"""The state of the desk at a glance."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

from pcl.db import registry, runs
from pcl.db.review import overview as counts
from pcl.evaluation.audit import Audit, Share, proportion
from pcl.services.review.audit import Agreement, agreement, audits
from pcl.services.review.paragraphs import names
from pcl.services.workspace import Workspace

DAYS = 30

Statuses = Counter[str]  # flags by review status

_TOP = 11  # all the communities, and none
_AGE_CUTS = (timedelta(hours=1), timedelta(days=1), timedelta(days=3), timedelta(days=7))
_AGES = ("Under an hour", "1 to 24 hours", "1 to 3 days", "3 to 7 days", "Over a week")


@dataclass(frozen=True)
class Version:
    name: str
    decided: int  # its flags that were confirmed or dismissed
    confirmed: Share | None
    audit: Audit


@dataclass(frozen=True)
class Overview:
    days: dict[date, Statuses]
    communities: dict[str, Statuses]
    sources: dict[str, Statuses]
    backlog: dict[str, Statuses]
    oldest: datetime | None
    misses: int  # confirmed, though not flagged
    versions: list[Version]  # the newest first
    champion: Version | None
    agreement: Agreement
    last_run: datetime | None


def overview(workspace: Workspace) -> Overview:
    now = datetime.now(UTC)
    days: dict[str, Statuses] = defaultdict(Counter)
    communities: dict[str, Statuses] = defaultdict(Counter)
    sources: dict[str, Statuses] = defaultdict(Counter)
    with workspace.db.read() as connection:
        for day, source, named, status, count in counts.flags(connection):
            days[day][status] += count
            sources[source or ""][status] += count
            for community in names(named) or ("",):
                communities[community][status] += count
        oldest, older = counts.backlog(connection, [now - age for age in _AGE_CUTS])
        verdicts = counts.verdicts_by_version(connection)
        registered = [each.version for each in reversed(registry.versions(connection, with_pruned=True))]
        champion = registry.champion(connection)
        last_run = max(
            filter(None, (runs.last_done(connection, "news"), counts.last_scored(connection))), default=None
        )

    audited, versions = audits(workspace), {}
    for name in registered:
        confirmed = verdicts[name, True, "confirmed"]
        decided = confirmed + verdicts[name, True, "dismissed"]
        if decided or name in audited or name == champion:
            versions[name] = Version(
                name, decided, proportion(confirmed, decided), audited.get(name, Audit(0))
            )
    ages = zip(_AGES, pairwise([*older, 0]), strict=True)
    return Overview(
        days=_latest_days(days, now.date()),
        communities=_top(communities),
        sources=_top(sources),
        backlog={age: Counter(unreviewed=these - rest) for age, (these, rest) in ages},
        oldest=oldest,
        misses=sum(
            n for (_, flagged, verdict), n in verdicts.items() if verdict == "confirmed" and not flagged
        ),
        versions=list(versions.values()),
        champion=versions.get(champion or ""),
        agreement=agreement(workspace),
        last_run=last_run,
    )


def _latest_days(days: dict[str, Statuses], today: date) -> dict[date, Statuses]:
    """Up to today or, in an archive with no recent flag, up to its last one."""
    last = max((date.fromisoformat(day) for day in days if day <= today.isoformat()), default=today)
    end = today if (today - last).days < DAYS else max(last, date.min + timedelta(DAYS))
    span = (end - timedelta(back) for back in reversed(range(DAYS)))
    return {day: days.get(day.isoformat(), Counter()) for day in span}


def _top(groups: dict[str, Statuses]) -> dict[str, Statuses]:
    return dict(sorted(groups.items(), key=lambda group: (-group[1].total(), group[0]))[:_TOP])
