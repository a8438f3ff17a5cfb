"""Parse schedules: "every 15 minutes", a cron line, or "off"."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator

from pcl.records.errors import ConfigurationError

OFF = "off"

_EVERY = re.compile(r"every (?:([1-9]\d{0,4}) )?(second|minute|hour|day|week)s?")
# A sixth field is refused: most schedulers read the first of six as seconds, but Prefect reads the last.
_CRON_SHAPE = re.compile(r"[\d*]\S*( \S+){4}|@(hourly|daily|midnight|weekly|monthly|yearly|annually)")


def parse_interval(schedule: str) -> timedelta | None:
    """Return the interval of an "every ..." schedule, or None for any other kind."""
    match = _EVERY.fullmatch(schedule)
    return timedelta(**{f"{match[2]}s": int(match[1] or 1)}) if match else None


def find_next_run(schedule: str, moment: datetime, zone: str) -> datetime | None:
    """Return the latest time at which the first run after `moment` is due, or None if the schedule is off.

    A cron line is read as Prefect reads it: by croniter, in wall-clock time, and a repeated hour counts once.
    """
    if every := parse_interval(schedule):
        return moment + every
    if schedule == OFF:
        return None
    from croniter import CroniterError, croniter  # slow to import

    local = ZoneInfo(zone)
    try:
        wall_clock = croniter(schedule, moment.astimezone(local).replace(tzinfo=None))
        due = moment
        while due <= moment:
            due = wall_clock.get_next(datetime).replace(tzinfo=local).astimezone(UTC)
    except CroniterError:
        raise explain_bad_cron(schedule) from None
    return due


def explain_bad_cron(schedule: str) -> ConfigurationError:
    return ConfigurationError(
        f'The schedule "{schedule}" in pcl.toml is not valid, or names no real date. Give minute, hour, day, '
        'month and weekday, as in "0 3 * * mon-fri", or "0 3 * * l5" for the last Friday of the month.'
    )


def _validate_schedule(given: str) -> str:
    """Check only the form. The fields of a cron line are checked by Prefect, when it is given the line."""
    schedule = " ".join(given.lower().split())
    if schedule != OFF and not parse_interval(schedule) and not _CRON_SHAPE.fullmatch(schedule):
        raise ValueError('use "every 15 minutes", a cron line of five fields like "0 3 * * sun", or "off"')
    return schedule


Schedule = Annotated[str, AfterValidator(_validate_schedule)]
