"""What in a home's status needs somebody's attention, and all of it in words."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pcl.config.schedule import next_after
from pcl.config.settings import Settings
from pcl.evaluation import drift
from pcl.records.errors import ModelError
from pcl.services.monitoring.status import Day, Screening, Status, status
from pcl.services.runs import Run
from pcl.services.versions.registry import manifest_of, model_folder
from pcl.services.versions.thresholds import current
from pcl.services.workspace import Workspace

NOT_ENOUGH = "not enough data"

_LONG_WAIT = timedelta(hours=2)
_FORGOTTEN_AFTER = timedelta(days=8)
_SLACK = timedelta(minutes=10)
_MANY_REJECTED = 0.05
_LITTLE_SPACE = 10**9


@dataclass(frozen=True)
class Health:
    status: Status
    goal: str | None
    threshold: float | None
    attention: list[str]

    def lines(self) -> dict[str, str]:
        found, day, screen = self.status, self.status.day, self.status.screen
        waiting = f", the oldest since {_when(found.pending_since)}" if found.pending_since else ""
        usually = "" if day.usual_flag_rate is None else f", and usually {day.usual_flag_rate:.2%}"
        lines = {
            "Champion": found.champion or "none yet",
            "Threshold": self.threshold and f"{self.threshold:.3f}, for {self.goal}",
            "Paragraphs": f"{found.paragraphs:,}, of which {day.paragraphs:,} came in the last 24 hours",
            "Waiting for a score": f"{found.pending:,}{waiting}",
            "Rejected rows": f"{found.rejected_rows:,}",
            "Flags": f"{found.flagged:,}",
            "Flag rate": NOT_ENOUGH if day.flag_rate is None else f"{day.flag_rate:.2%}{usually}",
            "Drift in scores": NOT_ENOUGH
            if day.drift is None
            else f"{day.drift:.2f} ({drift.LARGE} is large)",
            "Cleared by the screen": screen and f"{screen.cleared:,}",
            "Flags it is missing": screen and _misses(screen),
            **{f"Last {run.step} run": _told(run) for run in found.runs},
        }
        return {name: str(value) for name, value in lines.items() if value}


def check_health(workspace: Workspace) -> Health:
    found, goal, threshold, attention = status(workspace), None, None, []
    try:
        manifest = manifest_of(workspace)
        goal, threshold = current(workspace, manifest.version)
        manifest.verify(model_folder(workspace, manifest.version))
    except ModelError as error:
        attention.append(str(error))
    attention += [*_of_runs(found, workspace.settings), *_of_the_day(found.day)]
    if (free := shutil.disk_usage(workspace.settings.home).free) < _LITTLE_SPACE:
        attention.append(f"The home's disk has {free / 1e9:.1f} GB free. `pcl models prune` frees some.")
    return Health(found, str(goal) if goal else None, threshold, attention)


def _of_runs(found: Status, settings: Settings) -> Iterator[str]:
    now, runs = datetime.now(UTC), {run.step: run for run in found.runs}
    for run in found.runs:
        if run.outcome in ("failed", "stopped") and now - run.started_at < _FORGOTTEN_AFTER:
            yield f"The last {run.step} run did not finish: {_told(run)}"
    if found.pending_since and now - found.pending_since > _LONG_WAIT:
        yield f"Paragraphs have waited for a score since {_when(found.pending_since)}."
    if (news := runs.get("news")) and news.outcome != "running":
        due = next_after(settings.news.schedule, news.finished_at or news.started_at, settings.timezone)
        if due and now > due + _SLACK:
            yield f"A news run was due at {_when(due)}. Check `pcl serve` or the workers."


def _of_the_day(day: Day) -> Iterator[str]:
    if day.unreadable_inputs:
        yield f"{day.unreadable_inputs:,} input(s) could not be read. `pcl export rejected` says why."
    if day.rejected_rows >= max(10, _MANY_REJECTED * day.paragraphs):
        yield f"{day.rejected_rows:,} rows were rejected in 24 hours. `pcl export rejected` says why."
    if day.flag_change:
        yield f"There is a {day.flag_change} of flags: {day.flag_rate:.2%} against {day.usual_flag_rate:.2%}."
    if day.drift and day.drift > drift.LARGE:
        yield "The scores have drifted. Look for a new source, or text that is not news."


def _told(run: Run) -> str:
    return ": ".join(filter(None, (f"{_when(run.started_at)}, {run.outcome}", run.summary)))


def _when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _misses(screen: Screening) -> str:
    if screen.missed is None:
        return NOT_ENOUGH
    low, high = screen.missed_interval
    checks = f"{screen.spot_checks_flagged:,} of {screen.spot_checks:,} spot checks were flagged"
    return f"about {screen.missed:,} ({low:,} to {high:,}), since {checks}"
