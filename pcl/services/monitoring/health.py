"""Find what in the status needs attention, and describe the status in words."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pcl.config.schedule import find_next_run
from pcl.config.settings import Settings
from pcl.db.review.erasures import count_unfinished
from pcl.evaluation.drift import LARGE
from pcl.records.errors import ModelError
from pcl.services.monitoring.status import Confirmed, Day, Screening, Status, read_status
from pcl.services.runs import Run
from pcl.services.versions.registry import get_model_folder, read_manifest
from pcl.services.versions.thresholds import get_threshold
from pcl.services.workspace import Workspace

NOT_ENOUGH = "not enough data"

_MAX_WAIT = timedelta(hours=2)
_REPORT_FAILURES_FOR = timedelta(days=8)
_GRACE_PERIOD = timedelta(minutes=10)
_MAX_REJECTED_SHARE = 0.05
_MIN_FREE_BYTES = 10**9
_VERSIONS_SHOWN = 4


@dataclass(frozen=True)
class Health:
    status: Status
    goal: str | None
    threshold: float | None
    attention: list[str]

    def describe(self) -> dict[str, str]:
        """Return the lines of `pcl status` by their labels, leaving out those that do not apply."""
        status, day, screen = self.status, self.status.day, self.status.screen
        learning = status.learning
        waiting = f", the oldest since {_format_time(status.pending_since)}" if status.pending_since else ""
        usually = "" if day.usual_flag_rate is None else f", and usually {day.usual_flag_rate:.2%}"
        lines = {
            "Champion": status.champion or "none yet",
            "Threshold": self.threshold and f"{self.threshold:.3f}, for {self.goal}",
            "Paragraphs": f"{status.paragraphs:,}, of which {day.paragraphs:,} came in the last 24 hours",
            "Waiting for a score": f"{status.pending:,}{waiting}",
            "Rejected rows": f"{status.rejected_rows:,}",
            "Flags": f"{status.flagged:,}",
            "Flag rate": NOT_ENOUGH if day.flag_rate is None else f"{day.flag_rate:.2%}{usually}",
            "Drift in scores": NOT_ENOUGH if day.drift is None else f"{day.drift:.2f} ({LARGE} is large)",
            "Cleared by the screen": screen and f"{screen.cleared:,}",
            "Flags it is missing": screen and _describe_misses(screen),
            "Learnt from": f"{learning.learnt_from:,} of {learning.decisions:,} decisions",
            "Next learning step": learning.describe_next_step(),
            "Flags confirmed": "; ".join(map(_describe_confirmed, status.confirmed[:_VERSIONS_SHOWN])),
            **{f"Last {run.step} run": _describe_run(run) for run in status.runs},
        }
        return {name: str(value) for name, value in lines.items() if value}


def check_health(workspace: Workspace) -> Health:
    """Read the status, verify the champion's files, and list what needs attention."""
    status, goal, threshold, attention = read_status(workspace), None, None, []
    try:
        manifest = read_manifest(workspace)
        goal, threshold = get_threshold(workspace, manifest.version)
        manifest.verify(get_model_folder(workspace, manifest.version))
    except ModelError as error:
        attention.append(str(error))
    attention += [*_check_runs(status, workspace.settings), *_check_day(status.day)]
    with workspace.db.read() as connection:
        if count_unfinished(connection):
            attention.append(
                "An erasure is not finished. If it was interrupted, run the same `pcl erase` again."
            )
    if (free := shutil.disk_usage(workspace.settings.home).free) < _MIN_FREE_BYTES:
        attention.append(f"The home's disk has {free / 1e9:.1f} GB free. `pcl models prune` frees some.")
    return Health(status, str(goal) if goal else None, threshold, attention)


def _check_runs(status: Status, settings: Settings) -> Iterator[str]:
    now, runs = datetime.now(UTC), {run.step: run for run in status.runs}
    for run in status.runs:
        if run.outcome in ("failed", "stopped") and now - run.started_at < _REPORT_FAILURES_FOR:
            yield f"The last {run.step} run did not finish: {_describe_run(run)}"
    if status.pending_since and now - status.pending_since > _MAX_WAIT:
        yield f"Paragraphs have waited for a score since {_format_time(status.pending_since)}."
    if (news := runs.get("news")) and news.outcome != "running":
        due = find_next_run(settings.news.schedule, news.finished_at or news.started_at, settings.timezone)
        if due and now > due + _GRACE_PERIOD:
            yield f"A news run was due at {_format_time(due)}. Check `pcl serve` or the workers."


def _check_day(day: Day) -> Iterator[str]:
    if day.unreadable_inputs:
        yield f"{day.unreadable_inputs:,} input(s) could not be read. `pcl export rejected` says why."
    if day.rejected_rows >= max(10, _MAX_REJECTED_SHARE * day.paragraphs):
        yield f"{day.rejected_rows:,} rows were rejected in 24 hours. `pcl export rejected` says why."
    if day.flag_change:
        yield f"There is a {day.flag_change} of flags: {day.flag_rate:.2%} against {day.usual_flag_rate:.2%}."
    if day.drift and day.drift > LARGE:
        yield "The scores have drifted. Look for a new source, or text that is not news."


def _describe_run(run: Run) -> str:
    return ": ".join(filter(None, (f"{_format_time(run.started_at)}, {run.outcome}", run.summary)))


def _describe_confirmed(flags: Confirmed) -> str:
    return f"{flags.confirmed / flags.decided:.0%} of {flags.decided:,} under {flags.version}"


def _format_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _describe_misses(screen: Screening) -> str:
    if screen.missed is None:
        return NOT_ENOUGH
    low, high = screen.missed_interval
    checks = f"{screen.spot_checks_flagged:,} of {screen.spot_checks:,} spot checks were flagged"
    return f"about {screen.missed:,} ({low:,} to {high:,}), since {checks}"
