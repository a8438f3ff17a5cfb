"""What the formats that hold whole articles share."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from pcl.formats import values
from pcl.formats.rows import rejected
from pcl.records.articles import NewsRow, RejectedRow
from pcl.records.errors import InputError
from pcl.text.dates import AmbiguousDateError, DateOrder, parse_date


@dataclass(frozen=True)
class Origin:
    """What is known about a file besides its bytes, and how the user wants it read."""

    name: str  # identifies an article that has no link
    text_column: str | None = None
    dates: DateOrder | None = None
    url: str | None = None  # where it was fetched from
    content_type: str = ""


def date_or_fault(text: str | None, order: DateOrder | None) -> tuple[datetime | None, str | None]:
    """A bad date doesn't cost the text."""
    try:
        date = parse_date(text, order) if text else None
    except AmbiguousDateError as error:
        return None, f"{error}; ingest the file with --dates day-first or --dates month-first"
    except InputError as error:
        return None, str(error)
    return None if date and date.year == 1 else date, None  # some systems write year 1 for no date


def article(
    origin: Origin,
    paragraphs: Iterable[str],
    *,
    line: int = 1,
    title: str | None = None,
    url: str | None = None,
    date: str | None = None,
    source: str | None = None,
) -> NewsRow | RejectedRow:
    """A headline that opens the text is kept as the title only."""
    title, url, date, source = (" ".join((each or "").split()) or None for each in (title, url, date, source))
    texts = list(paragraphs)
    if len(texts) > 1 and texts[0] == title:
        del texts[0]
    try:
        if not texts:
            raise InputError(f"{title[:60]!r} has no text" if title else "there is no text")
        checked = tuple(map(values.checked, texts))
    except InputError as error:
        return rejected(line, error, "\n\n".join(filter(None, (title, *texts))))
    published_at, date_fault = date_or_fault(date, origin.dates)
    return NewsRow(line, checked, None, url, title, published_at, source, None, date_fault)
