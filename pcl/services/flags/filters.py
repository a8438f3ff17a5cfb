"""Filter values as a user gives them."""

from datetime import date, datetime, time

from pcl.records.errors import InputError
from pcl.text.communities import COMMUNITIES
from pcl.text.dates import parse_date


def bound(value: str | date | None, *, end_of_day: bool = False) -> datetime | None:
    """With `end_of_day`, a date that names no time takes in its whole day."""
    if value is None:
        return None
    moment = parse_date(str(value))
    if end_of_day and ":" not in str(value) and moment.time() == time.min:
        return datetime.combine(moment, time.max, moment.tzinfo)
    return moment


def checked_community(name: str | None) -> str | None:
    if name is None:
        return None
    typed = "-".join(name.lower().replace("_", " ").split())
    for community in COMMUNITIES:
        if typed in (community, f"{community}s"):
            return community
    raise InputError(f"{name!r} is none of the communities: {', '.join(COMMUNITIES)}")
