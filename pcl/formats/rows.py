"""A row of any table, with its columns under the names pcl uses."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pcl.articles import RejectedRow
from pcl.errors import InputError
from pcl.formats.decoding import decoded
from pcl.formats.values import plain

# The names that each column goes by, the surest first.
_NAMES = {
    "text": ("text", "paragraph", "body", "content", "articletext", "fulltext"),
    "id": ("id",),
    "url": ("url", "link"),
    "title": ("title", "headline"),
    "published_at": ("publishedat", "published", "pubdate", "publicationdate", "date"),
    "source": ("source", "outlet", "publisher"),
    "country": ("country",),
    "label": ("label", "grade", "pcl", "patronizing"),
    "community": ("community", "keyword"),
    "categories": ("categories",),
    "spans": ("spans",),
    "split": ("split",),
}
_KEPT_CHARACTERS = 100_000


def columns(header: Iterable[str], text_column: str | None) -> dict[str, str]:
    """For each of pcl's columns that the header has, the header's own name for it."""
    names = _NAMES | {"text": (plain(text_column),)} if text_column else _NAMES
    present = {plain(name): name for name in reversed(list(header))}
    return {
        column: present[name]
        for column, known in names.items()
        for name in reversed(known)
        if name in present
    }


def no_text_column(header: Iterable[str], text_column: str | None) -> str:
    found = ", ".join(repr(name[:30]) for name in list(header)[:12])
    return f"there is no {text_column or 'text'!r} column among {found}; name it with --text-column"


def rejected(line: int | None, reason: object, content: str = "") -> RejectedRow:
    def storable(text: str) -> str:
        return text[:_KEPT_CHARACTERS].rstrip("\n").encode(errors="backslashreplace").decode()

    return RejectedRow(line, storable(str(reason)), storable(content))


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: dict[str, Any]
    raw: str

    def get(self, column: str) -> str | None:
        """The cell as trimmed text, or None if it is empty."""
        value = self.cells.get(column)
        if value is None:
            return None
        if isinstance(value, dict | list) or (column == "text" and not isinstance(value, str)):
            raise InputError(f"`{column}` must be text")
        text = str(value).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
        return decoded(text).strip() or None

    def text(self) -> str:
        if (text := self.get("text")) is None:
            raise InputError("the text is empty")
        return text

    def rejected(self, reason: object) -> RejectedRow:
        return rejected(self.line, reason, self.raw)
