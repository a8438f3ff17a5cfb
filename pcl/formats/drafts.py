"""Split a draft into paragraphs: pasted text, a CMS's HTML, or a file in any format that ingestion reads."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from pcl.formats.markup import extract_body_and_captions, extract_paragraphs, is_html
from pcl.formats.paragraphs import split_paragraphs
from pcl.records.articles import NewsRow
from pcl.records.filters import Kind
from pcl.text.headlines import is_headline


class Part(NamedTuple):
    """A paragraph of a draft."""

    kind: Kind
    position: int  # from 0 within its kind
    text: str


def split_draft(text: str, title: str | None = None) -> list[Part]:
    """Return the headline, the body and the captions. Plain text keeps its angle brackets."""
    text, title = _clean(text), _clean(title or "")
    if is_html(title):
        title = " ".join(extract_paragraphs(title))
    body, captions = extract_body_and_captions(text) if is_html(text) else (split_paragraphs(text), [])
    return _number_parts({"headline": [title.strip()], "body": body, "caption": captions})


def group_drafts(rows: Iterable[NewsRow]) -> Iterator[tuple[NewsRow, list[Part]]]:
    """Yield the first row and the paragraphs of each article, in the order of the file."""
    for _, group in groupby(rows, _identify_article):
        article = list(group)
        first = article[0]
        texts: dict[Kind, Iterable[str]] = {
            "headline": [first.title] if first.title and is_headline(first.title) else [],
            "standfirst": [first.standfirst or ""],
            "body": [text for row in article for text in row.paragraphs],
            "caption": dict.fromkeys(text for row in article for text in row.captions),
        }
        yield first, _number_parts(texts)


def _identify_article(row: NewsRow) -> object:
    names = (row.identity, row.url, row.title)
    return (*names, row.standfirst) if any(names) else object()


def _number_parts(texts: dict[Kind, Iterable[str]]) -> list[Part]:
    return [
        Part(kind, position, text)
        for kind, of_kind in texts.items()
        for position, text in enumerate(filter(None, of_kind))
    ]


def _clean(text: str) -> str:
    """Return the text with Unix line ends, and without a byte order mark, NULs or halves of characters."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    return text.encode(errors="replace").decode()
