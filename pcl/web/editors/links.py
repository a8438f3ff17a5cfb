"""Build links that carry the filters, so that each figure leads to the rows that it counts."""

from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Request

from pcl.records.filters import Filters
from pcl.services.flags.listing import explain_no_match
from pcl.services.review import paragraphs
from pcl.services.review.trends import is_archive_large
from pcl.services.workspace import Workspace
from pcl.web.desk import ArticleFilters, TheDesk

_NAMES = ("kind", "source", "section", "author", "community")
_PERIODS = {"7 days": 7, "30 days": 30, "90 days": 90, "A year": 365}


def _apply_default_period(request: Request, desk: TheDesk, filters: ArticleFilters) -> Filters:
    """Return the filters. A URL with no query means all time or, in a large archive, the last 30 days."""
    if not request.query_params and is_archive_large(desk.workspace):
        return Filters(since=_find_start(30))
    return filters


EditorFilters = Annotated[Filters, Depends(_apply_default_period)]


def build_filter_values(workspace: Workspace, filters: Filters, *, is_empty: bool) -> dict[str, Any]:
    """Return the values that the templates need to show the filters and to link to filtered pages.

    If the page `is_empty`, they include the reasons why the filters can match nothing.
    """
    starts = {name: _find_start(days) for name, days in _PERIODS.items()} | {"All time": None}
    return {
        "filters": filters,
        "periods": {name: replace(filters, since=start, until=None) for name, start in starts.items()},
        "suggestions": paragraphs.list_suggestions(workspace),
        "causes": explain_no_match(workspace, filters) if is_empty else [],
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
    return f"{path}?{query or 'since='}"


def _find_start(days: int) -> datetime:
    """Return the start of the period that has this many days and ends with today."""
    return datetime.combine(datetime.now(UTC) - timedelta(days - 1), time.min, UTC)
