"""Write the digest: how many flags came in during a period, and the most probable ones."""

from datetime import datetime
from textwrap import shorten
from zoneinfo import ZoneInfo

from pcl.db.counts import health
from pcl.services.workspace import Workspace

SHOWN_FLAGS = 5


def write_digest(workspace: Workspace, start: datetime, end: datetime) -> tuple[str, list[str]]:
    """Return the title and lines for the flags that came in from `start` until just before `end`."""
    with workspace.db.read() as connection:
        count = health.count_new_flags(connection, start, end)
        waiting = health.count_unreviewed_flags(connection)
        top = health.list_top_unreviewed_flags(connection, start, end, SHOWN_FLAGS)
    zone = ZoneInfo(workspace.settings.timezone)
    period = f"From {start.astimezone(zone):%Y-%m-%d %H:%M} to {end.astimezone(zone):%Y-%m-%d %H:%M %Z}"
    lines = [f"{period}. In all, {waiting:,} flag(s) wait for review."]
    if top:
        lines.append("The most probable new ones that wait:")
    for flag in top:
        origin = ", ".join(filter(None, (flag.source, flag.title))) or f"Paragraph {flag.id}"
        lines.append(f"• {shorten(origin, 100, placeholder='…')}: {flag.text}")
    return f"pcl: {count:,} new flag(s)", lines
