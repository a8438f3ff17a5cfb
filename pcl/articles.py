"""News on its way from a file to the database."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class NewsRow:
    """One paragraph or a whole article, as a file gave it."""

    line: int
    paragraphs: tuple[str, ...]
    id: str | None = None
    url: str | None = None
    title: str | None = None
    published_at: datetime | None = None
    source: str | None = None
    country: str | None = None
    date_fault: str | None = None  # why the file's date was not taken


@dataclass(frozen=True, slots=True)
class Article:
    """The rows of one file that belong together."""

    key: str
    rows: list[NewsRow]
    paragraphs_read: int  # counting those of repeated rows, which `rows` leaves out

    def detail(self, name: str) -> str | datetime | None:
        """From the first row that has it."""
        return next(filter(None, (getattr(row, name) for row in self.rows)), None)


@dataclass(frozen=True, slots=True)
class Paragraph:
    """A paragraph of an article, and the row that last delivered it. It gets its `id` on being stored."""

    article_id: int
    text: str
    file_id: int
    line: int
    row_id: str | None
    position: int = 0
    id: int | None = None


@dataclass(frozen=True, slots=True)
class RejectedRow:
    """Input that was kept aside. Without a line, it stands for the whole file."""

    line: int | None
    reason: str
    content: str = ""
