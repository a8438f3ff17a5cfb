"""Parse schedules: "every 15 minutes", a cron expression, or "off"."""

import re
from datetime import datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator

OFF = "off"

_EVERY = re.compile(r"every (?:([1-9]\d{0,4}) )?(second|minute|hour|day|week)s?")


def parse_interval(schedule: str) -> timedelta | None:
    """Return the interval of an "every ..." schedule, or None for any other kind."""
    match = _EVERY.fullmatch(schedule)
    return timedelta(**{f"{match[2]}s": int(match[1] or 1)}) if match else None


def find_next_run(schedule: str, moment: datetime, zone: str) -> datetime | None:
    """Return the latest time at which the first run after `moment` is due, or None if there is none."""
    if every := parse_interval(schedule):
        return moment + every
    return None if schedule == OFF else next(CronSim(schedule, moment.astimezone(ZoneInfo(zone))), None)


def _validate_schedule(given: str) -> str:
    schedule = " ".join(given.lower().split())
    try:
        find_next_run(schedule, datetime.now(ZoneInfo("UTC")), "UTC")
    except CronSimError:
        raise ValueError('use "every 15 minutes", a cron line like "0 3 * * sun", or "off"') from None
    return schedule


Schedule = Annotated[str, AfterValidator(_validate_schedule)]
