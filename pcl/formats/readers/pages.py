"""Article pages, without their menus, comments and advertisements."""

import re
import warnings
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pcl.formats import markup
from pcl.formats.decoding import markup_text
from pcl.formats.documents import Origin, article
from pcl.formats.packed import opening
from pcl.records.articles import NewsRow, RejectedRow
from pcl.records.errors import InputError

with warnings.catch_warnings(action="ignore"):  # about its own downloads, which pcl doesn't use
    import trafilatura

_FURNITURE = ["//nav", "//footer", "//noscript"]
_PUBLISHED = "//meta[@property='article:published_time' or @itemprop='datePublished']/@content"
_CANONICAL = "(//link[@rel='canonical']/@href | //meta[@property='og:url']/@content)[starts-with(., 'http')]"
_SENTENCE = re.compile(r"(?:\S+\s+){4}\S*\w[.!?…।]|[。！？]")
_NOTICE = re.compile(
    r"""\b(?: javascript | cookies | your\ browser | 404 | not\ (?:be\ )?found | access\ denied | captcha
        | (?:sign|log)\ ?in | subscribe | all\ rights\ reserved | page\ you\ (?:are|were|requested) )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_NOTICE_CHARACTERS = 300


def read(path: Path, origin: Origin) -> NewsRow | RejectedRow:
    html = markup_text(path, origin.content_type)
    markup.paragraphs(html)  # refuses deep nesting, where lxml would silently cut the page short
    with opening("a page"):
        tree = trafilatura.load_html(html if re.search("<html", html, re.IGNORECASE) else f"<html>{html}")
        declared: list[str] = [] if tree is None else tree.xpath(_PUBLISHED)
        links: list[str] = [] if tree is None else tree.xpath(_CANONICAL)
        page: Any = tree is not None and trafilatura.bare_extraction(
            tree,
            with_metadata=True,
            include_comments=False,
            prune_xpath=_FURNITURE,
            date_extraction_params={"original_date": True, "extensive_search": False},
        )
    paragraphs = _once(page.text.splitlines()) if page else []
    if not any(_is_prose(paragraph) for paragraph in paragraphs if paragraph != page.title):
        raise InputError(
            "no article was found on this page; it may be an index, or need a login or JavaScript. "
            "Save the article's text as a .txt file"
        )
    declared += re.findall(r'"datePublished"\s*:\s*"([^"\\]+)"', html)
    return article(
        origin,
        paragraphs,
        title=page.title,
        url=_link(page.url or next(iter(links), None), origin.url),
        date=next((date for date in declared if not date.startswith("0001")), None)
        or _as_written(page.date, html),
        source=page.sitename or page.hostname,
    )


def _once(lines: list[str]) -> list[str]:
    """On a short page the extractor's second try may repeat the first, paragraph by paragraph or as one."""
    paragraphs = list(dict.fromkeys(filter(None, (" ".join(line.split()) for line in lines))))
    squeezed = {paragraph: paragraph.replace(" ", "") for paragraph in paragraphs}
    longest = max(paragraphs, key=len, default="")
    inside = sum(
        len(text) for each, text in squeezed.items() if each != longest and text in squeezed[longest]
    )
    return [each for each in paragraphs if each != longest or inside < 0.9 * len(squeezed[each])]


def _is_prose(paragraph: str) -> bool:
    return len(paragraph) > _NOTICE_CHARACTERS or bool(
        _SENTENCE.search(paragraph) and not _NOTICE.search(paragraph)
    )


def _link(canonical: str | None, fetched: str | None) -> str | None:
    """A page that names its site's front page, or another site, must not take that article's place."""
    try:
        parts = urlsplit(canonical or "")
    except ValueError:
        return None
    is_own = fetched is None or _site(parts.hostname) == _site(urlsplit(fetched).hostname)
    return canonical if is_own and (parts.path.strip("/") or parts.query) else None


def _site(host: str | None) -> str:
    return re.sub(r"^(?:www|m|amp)\.", "", host or "")


def _as_written(guess: str | None, html: str) -> str | None:
    """The extractor guesses the order of 03/04/2026, so such a date is read again from the page."""
    if guess is None:
        return None
    year, month, day = map(int, guess.split("-"))
    either = f"0?(?:{day}[-/.]0?{month}|{month}[-/.]0?{day})"
    written = re.search(rf"(?<![\d/-]){either}[-/.](?:{year}|{year % 100:02})(?!\d)", html)
    return written[0] if written else guess
