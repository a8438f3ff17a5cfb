"""News on its way from a file to the database. These are tuples, which are quick to make by the million."""

from datetime import datetime
from typing import NamedTuple

Text = tuple[str, int, str | None]  # a paragraph, with the line and the id of its row


class NewsRow(NamedTuple):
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
    identity: str | None = None  # what the article is known by, where its columns don't say
    is_summary: bool = False


class Article(NamedTuple):
    """The rows of one file that belong together. Each detail is from the first row that has it."""

    key: str
    source: str | None
    url: str | None
    title: str | None
    published_at: datetime | None
    country: str | None
    is_summary: bool
    is_nameless: bool  # known only by its content, so that an edit changes its key
    texts: list[Text]
    paragraphs_read: int  # counting those of repeated rows, which `texts` leaves out


class Paragraph(NamedTuple):
    """A paragraph of an article, and the row that last delivered it. It gets its `id` on being stored."""

    article_id: int
    text: str
    file_id: int
    line: int
    row_id: str | None
    position: int = 0
    id: int | None = None


class RejectedRow(NamedTuple):
    """Input that was kept aside. Without a line, it stands for the whole file."""

    line: int | None
    reason: str
    content: str = ""
