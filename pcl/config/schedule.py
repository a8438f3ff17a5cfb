"""When a deployment runs: "every 15 minutes", a cron line, or "off"."""

import re
from datetime import datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator

OFF = "off"

_EVERY = re.compile(r"every (?:([1-9]\d{0,4}) )?(second|minute|hour|day|week)s?")


def interval(schedule: str) -> timedelta | None:
    match = _EVERY.fullmatch(schedule)
    return timedelta(**{f"{match[2]}s": int(match[1] or 1)}) if match else None


def next_after(schedule: str, moment: datetime, zone: str) -> datetime | None:
    """At the latest."""
    if every := interval(schedule):
        return moment + every
    return None if schedule == OFF else next(CronSim(schedule, moment.astimezone(ZoneInfo(zone))), None)


def _checked(given: str) -> str:
    schedule = " ".join(given.lower().split())
    try:
        next_after(schedule, datetime.now(ZoneInfo("UTC")), "UTC")
    except CronSimError:
        raise ValueError(
            'give one like "every 15 minutes", a cron line like "0 3 * * sun", or "off"'
        ) from None
    return schedule


Schedule = Annotated[str, AfterValidator(_checked)]
