"""Code shared by the readers of formats that hold whole articles, such as pages, feeds and Word files."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from pcl.formats import values
from pcl.formats.rows import reject_row
from pcl.records.articles import NewsRow, RejectedRow
from pcl.records.errors import InputError
from pcl.text.dates import AmbiguousDateError, DateOrder, parse_date


@dataclass(frozen=True)
class Origin:
    """Where a file came from, and the user's options for reading it."""

    name: str  # identifies an article that has no link
    text_column: str | None = None
    dates: DateOrder | None = None
    url: str | None = None  # where it was fetched from
    content_type: str = ""


def try_parse_date(text: str | None, order: DateOrder | None) -> tuple[datetime | None, InputError | None]:
    """Return the date, or the error that parsing it gave. A row with a bad date is stored without a date."""
    try:
        date = parse_date(text, order) if text else None
    except AmbiguousDateError as error:
        return None, InputError(f"{error}; ingest the file with --dates day-first or --dates month-first")
    except InputError as error:
        return None, error
    return None if date and date.year == 1 else date, None  # some systems write year 1 for no date


def build_article(
    origin: Origin,
    paragraphs: Iterable[str],
    *,
    line: int = 1,
    title: str | None = None,
    url: str | None = None,
    date: str | None = None,
    source: str | None = None,
) -> NewsRow | RejectedRow:
    """Build a whole article's row, or a rejected row. A first paragraph equal to the title is dropped."""
    title, url, date, source = (
        " ".join((value or "").split()) or None for value in (title, url, date, source)
    )
    texts = list(paragraphs)
    if len(texts) > 1 and texts[0] == title:
        del texts[0]
    try:
        if not texts:
            raise InputError(f"{title[:60]!r} has no text" if title else "there is no text")
        checked = tuple(map(values.check_length, texts))
    except InputError as error:
        return reject_row(line, error, "\n\n".join(filter(None, (title, *texts))))
    published_at, date_error = try_parse_date(date, origin.dates)
    return NewsRow(line, checked, None, url, title, published_at, source, date_error=date_error)
