"""Parse the filter values that a user gives."""

from datetime import date, datetime, time

from pcl.records.errors import InputError
from pcl.records.filters import KINDS, Kind
from pcl.text.dates import parse_date


def parse_bound(value: str | date | None, *, end_of_day: bool = False) -> datetime | None:
    """Parse a `since` or `until` value. With `end_of_day`, a date without a time means that day's end."""
    if value is None:
        return None
    moment = parse_date(str(value))
    if end_of_day and ":" not in str(value) and moment.time() == time.min:
        return datetime.combine(moment, time.max, moment.tzinfo)
    return moment


def parse_kind(name: str | None) -> Kind | None:
    """Return the kind of paragraph that the user typed, or raise InputError."""
    if name is None:
        return None
    for kind in KINDS:
        if name.strip().lower() in (kind, f"{kind}s"):
            return kind
    raise InputError(f"{name!r} is none of the kinds: {', '.join(KINDS)}")
