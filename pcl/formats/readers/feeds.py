"""RSS and Atom. No link in a feed is followed."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import feedparser

from pcl.formats import markup, values, xml
from pcl.formats.decoding import markup_text
from pcl.formats.documents import Origin, article
from pcl.formats.packed import opening
from pcl.formats.rows import rejected
from pcl.records.articles import NewsRow, RejectedRow
from pcl.records.errors import InputError, OtherKindError


def read(path: Path, origin: Origin) -> Iterator[NewsRow | RejectedRow]:
    text = markup_text(path, origin.content_type).lstrip()
    xml.check([text])
    # feedparser forgives broken XML, in which the check may not have reached a declaration.
    content = io.BytesIO(text.replace("<!ENTITY", "&lt;!ENTITY").encode())
    headers = {"content-type": "application/xml; charset=utf-8", "content-location": origin.url or ""}
    with opening("a feed"):
        feed = feedparser.parse(
            content, response_headers=headers, sanitize_html=False, resolve_relative_uris=False
        )
    if not feed.get("version") and not feed.entries:
        raise OtherKindError("this is neither an RSS or Atom feed nor a WordPress export")
    is_cut = feed.bozo and not re.search(r"</(?:\w+:)?(?:rss|feed|rdf)\s*>", text, re.IGNORECASE)
    entries = feed.entries[: len(re.findall(r"</(?:item|entry)\s*>", text))] if is_cut else feed.entries
    links = Counter(entry.get("link") for entry in entries)
    for number, entry in enumerate(entries, 1):
        try:
            row = _entry(number, entry, feed.feed, origin)
        except InputError as error:
            row = rejected(number, error, entry.get("title", ""))
        if isinstance(row, NewsRow) and (not row.url or links[entry.get("link")] > 1):
            # Entries with one link, as in a live blog, must not replace each other as the feed moves on.
            name = entry.get("id") or f"{row.title} {row.published_at or row.paragraphs}"
            row = row._replace(identity=f"{feed.feed.get('link') or row.source or origin.name} {name}")
        yield row
    if is_cut:
        raise InputError(f"the feed breaks off after {len(entries)} whole entries")


def _entry(number: int, entry: Any, channel: Any, origin: Origin) -> NewsRow | RejectedRow:
    content = max(map(_paragraphs, entry.get("content", [])), key=_length, default=[])
    summary = _paragraphs(entry.get("summary_detail"))
    is_summary = _length(content) < _length(summary) / 2  # a picture's caption may stand as the content
    link = entry.get("link", "")
    row = article(
        origin,
        summary if is_summary else content,
        line=number,
        title=" ".join(_paragraphs(entry.get("title_detail"))),
        url=link if link.lower().startswith(("http://", "https://")) else None,
        date=entry.get("published") or dict(entry).get("updated"),
        source=" ".join(_paragraphs(channel.get("title_detail"))),
    )
    return row._replace(is_summary=is_summary) if isinstance(row, NewsRow) else row


def _paragraphs(detail: Any) -> list[str]:
    text = detail["value"].replace("\0", "").encode(errors="replace").decode() if detail else ""
    if not text.strip():
        return []
    if "html" in detail["type"]:
        return markup.paragraphs(text)
    return [" ".join(each.split()) for each in values.paragraphs(markup.cell_text(text.strip())) if each]


def _length(paragraphs: list[str]) -> int:
    return sum(map(len, paragraphs))
