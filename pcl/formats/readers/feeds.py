"""Read RSS and Atom feeds."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import feedparser

from pcl.formats import markup, values, xml
from pcl.formats.decoding import read_markup
from pcl.formats.documents import Origin, build_article
from pcl.formats.packed import catch_parser_errors
from pcl.formats.rows import reject_row
from pcl.records.articles import NewsRow, RejectedRow
from pcl.records.errors import InputError, OtherKindError


def read(path: Path, origin: Origin) -> Iterator[NewsRow | RejectedRow]:
    text = read_markup(path, origin.content_type).lstrip()
    feed = _parse(text, origin.url)
    if not feed.get("version") and not feed.entries:
        raise OtherKindError("this is neither an RSS or Atom feed nor a WordPress export")
    is_truncated = feed.bozo and not re.search(r"</(?:\w+:)?(?:rss|feed|rdf)\s*>", text, re.IGNORECASE)
    entries = feed.entries[: len(re.findall(r"</(?:item|entry)\s*>", text))] if is_truncated else feed.entries
    links = Counter(entry.get("link") for entry in entries)
    for number, entry in enumerate(entries, 1):
        try:
            row = _read_entry(number, entry, feed.feed, origin)
        except InputError as error:
            row = reject_row(number, error, entry.get("title", ""))
        if isinstance(row, NewsRow) and (not row.url or links[entry.get("link")] > 1):
            # Entries with no link or a shared one (a live blog) need their own identity to stay separate.
            name = entry.get("id") or f"{row.title} {row.published_at or row.paragraphs}"
            row = row._replace(identity=f"{feed.feed.get('link') or row.source or origin.name} {name}")
        yield row
    if is_truncated:
        raise InputError(f"the feed breaks off after {len(entries)} whole entries")


def find_next_link(path: Path, url: str) -> str | None:
    """Return the URL of a feed's next page, which it names with rel="next" (RFC 5005)."""
    text = read_markup(path, "").lstrip()
    if not re.search(r"""rel\s*=\s*["']next""", text):  # most feeds have one page, and parsing is slow
        return None
    links = _parse(text, url).feed.get("links", [])
    return next((link.get("href") for link in links if link.get("rel") == "next"), None) or None


def _parse(text: str, url: str | None) -> Any:
    xml.check([text])
    # The check stops at malformed XML but feedparser reads on, so escape any later entity declaration.
    content = io.BytesIO(text.replace("<!ENTITY", "&lt;!ENTITY").encode())
    headers = {"content-type": "application/xml; charset=utf-8", "content-location": url or ""}
    with catch_parser_errors("a feed"):
        return feedparser.parse(
            content, response_headers=headers, sanitize_html=False, resolve_relative_uris=False
        )


def _read_entry(number: int, entry: Any, channel: Any, origin: Origin) -> NewsRow | RejectedRow:
    content = max(map(_extract_paragraphs, entry.get("content", [])), key=_count_characters, default=[])
    summary = _extract_paragraphs(entry.get("summary_detail"))
    is_summary = (
        _count_characters(content) < _count_characters(summary) / 2
    )  # the content may be only a picture's caption
    link = entry.get("link", "")
    row = build_article(
        origin,
        summary if is_summary else content,
        line=number,
        title=" ".join(_extract_paragraphs(entry.get("title_detail"))),
        url=link if link.lower().startswith(("http://", "https://")) else None,
        date=entry.get("published") or dict(entry).get("updated"),
        source=" ".join(_extract_paragraphs(channel.get("title_detail"))),
    )
    return row._replace(is_summary=is_summary) if isinstance(row, NewsRow) else row


def _extract_paragraphs(detail: Any) -> list[str]:
    text = detail["value"].replace("\0", "").encode(errors="replace").decode() if detail else ""
    if not text.strip():
        return []
    if "html" in detail["type"]:
        return markup.extract_paragraphs(text)
    return [
        " ".join(each.split()) for each in values.split_paragraphs(markup.strip_html(text.strip())) if each
    ]


def _count_characters(paragraphs: list[str]) -> int:
    return sum(map(len, paragraphs))
