"""Parse dates as people and programs write them. The order of day and month is never guessed."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

from dateutil import parser

from pcl.records.errors import InputError

DateOrder = Literal["day-first", "month-first"]

_HOURS_FROM_UTC = {
    **dict.fromkeys(("UTC", "UT", "GMT", "Z"), 0),
    **{"BST": 1, "CET": 1, "CEST": 2, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6},
    **{"MDT": -6, "MST": -7, "PDT": -7, "PST": -8},
}
_NUMERIC = re.compile(r"(?<![\d:./-])(\d\d?)([-/.]|\s)\s*(\d\d?)\2\s*(?:\d{4}|\d\d)(?![\d:])")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
# A date is parsed with both defaults. If the results differ, its year, month or day is missing.
_DEFAULTS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC))


class AmbiguousDateError(InputError):
    """Day and month could be either way round."""


def parse_date(text: str, order: DateOrder | None = None) -> datetime:
    """Return the date in UTC. A date without a time zone is taken to be in UTC."""
    if text[4:5] == "-":  # ISO 8601, by far the most usual
        with suppress(ValueError, OverflowError):
            return _convert_to_utc(datetime.fromisoformat(text))
    day_first = False
    if numeric := _NUMERIC.search(text):
        order = infer_date_order(text) or order
        if order is None and int(numeric[1]) != int(numeric[3]):
            raise AmbiguousDateError(f"the date {text[:40]!r} may have its day or its month first")
        day_first = order == "day-first"
    try:
        return _convert_to_utc(_parse_any_format(text, day_first))
    except (ValueError, OverflowError) as error:
        raise InputError(f"the date {text[:40]!r} can't be read; write it like 2026-03-28") from error


def infer_date_order(text: str) -> DateOrder | None:
    """Return the day/month order if only one is possible, as in 28/03/2026. Otherwise return None."""
    if numeric := _NUMERIC.search(text):
        if int(numeric[1]) > 12:
            return "day-first"
        if int(numeric[3]) > 12:
            return "month-first"
    return None


def _convert_to_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _parse_any_format(text: str, day_first: bool) -> datetime:
    if re.fullmatch(r"\d{9,10}(\.\d+)?|\d{13}", text):  # Unix time, in seconds or milliseconds
        return datetime.fromtimestamp(float(text) / (1000 if float(text) > 1e11 else 1), UTC)
    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", text):  # a spreadsheet's cell that lost its date format
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    if (year_first := re.match(r"\d{4}[-/. ](\d\d)[-/. ]", text)) and int(year_first[1]) > 12:
        raise ValueError("dateutil would swap day and month")
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        # dateutil would read GMT+2 as POSIX does, two hours west.
        text = re.sub(r"(?:GMT|UTC)(?=[-+]\d)", "", text[:100])
        first, second = (
            parser.parse(text, default=date, dayfirst=day_first, tzinfos=_get_utc_offset)
            for date in _DEFAULTS
        )
    if first != second:
        raise ValueError("the year, month or day is missing")
    return first


def _get_utc_offset(name: str | None, offset: int | None) -> int:
    if offset is None and name and name not in _HOURS_FROM_UTC:
        raise ValueError(f"unknown time zone {name}")
    return offset if offset is not None else 3600 * _HOURS_FROM_UTC[name or "UTC"]
