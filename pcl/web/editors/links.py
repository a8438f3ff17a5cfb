"""Build links that carry the filters, so that each figure leads to the rows that it counts."""

from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends

from pcl.records.filters import Filters
from pcl.services.review import paragraphs
from pcl.services.workspace import Workspace
from pcl.web.desk import QueryFilters

_NAMES = ("kind", "source", "section", "author", "community")
_PERIODS = {"7 days": 7, "30 days": 30, "90 days": 90, "A year": 365}


def _select_countable(filters: QueryFilters) -> Filters:
    """Return the period and the filters by name, which are all that the editors' pages apply."""
    return Filters(**{name: getattr(filters, name) for name in (*_NAMES, "since", "until")})


EditorFilters = Annotated[Filters, Depends(_select_countable)]


def build_filter_values(workspace: Workspace, filters: Filters) -> dict[str, Any]:
    """Return the values that the templates need to show the filters and to link to filtered pages."""
    today = datetime.combine(datetime.now(UTC), time.min, UTC)
    starts: dict[str, datetime | None] = {
        name: today - timedelta(days - 1) for name, days in _PERIODS.items()
    }
    starts["All time"] = None
    return {
        "filters": filters,
        "periods": {name: replace(filters, since=start, until=None) for name, start in starts.items()},
        "suggestions": paragraphs.list_suggestions(workspace),
        "link": build_link,
    }


def build_link(path: str, filters: Filters, **more: Any) -> str:
    """Return the URL of a page with these filters."""
    fields = {name: getattr(filters, name) for name in _NAMES}
    for name, usual_time in (("since", time.min), ("until", time.max)):
        if moment := getattr(filters, name):
            moment = moment.astimezone(UTC)
            fields[name] = (moment.date() if moment.time() == usual_time else moment).isoformat()
    query = urlencode({name: value for name, value in (fields | more).items() if value})
    return f"{path}?{query}" if query else path
