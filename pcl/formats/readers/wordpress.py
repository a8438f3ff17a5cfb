"""WordPress exports: the published posts, one at a time, since a site's whole archive may be in the file."""

import logging
import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from pcl.formats import markup, xml
from pcl.formats.decoding import lines
from pcl.formats.documents import Origin, article
from pcl.formats.rows import rejected
from pcl.records.articles import NewsRow, RejectedRow
from pcl.records.errors import InputError

log = logging.getLogger(__name__)

_CONTENT = "{http://purl.org/rss/1.0/modules/content/}encoded"
_CONTROL = re.compile("[\x01-\x08\x0b\x0c\x0e-\x1f]")  # WordPress exports them, and XML forbids them
# Square brackets are also how editors write [sic], so only what is surely a shortcode goes.
_SHORTCODE = re.compile(
    r"""\[embed[^][]*\][^][]*\[/embed\] | \[/[\w-]+\] | \[[\w-]+\s+[\w-]+=[^][]*\]
      | \[(?:audio|caption|gallery|playlist|video|[a-z]+_\w+)\]""",
    re.VERBOSE,
)


def read(path: Path, origin: Origin) -> Iterator[NewsRow | RejectedRow]:
    xml.check(_lines(path))
    site, posts, items = None, 0, 0
    for child in _children_of_channel(path):
        if child.tag == "title":
            site = markup.cell_text(child.text or "")
        elif child.tag == "item":
            items += 1
            if (child.findtext("{*}post_type"), child.findtext("{*}status")) == ("post", "publish"):
                posts += 1
                yield _post(items, child, site, origin)
    if not posts:
        raise InputError("the WordPress export holds no published post")
    if items > posts:
        log.info("%s: passed over %d item(s) that are not published posts.", origin.name, items - posts)


def _post(number: int, item: ElementTree.Element, site: str | None, origin: Origin) -> NewsRow | RejectedRow:
    content = item.findtext(_CONTENT, "")
    in_utc = item.findtext("{*}post_date_gmt", "")
    try:
        return article(
            origin,
            markup.paragraphs(_SHORTCODE.sub("", content.replace("[/caption]", "\n\n"))),
            line=number,
            title=markup.cell_text(item.findtext("title", "")),
            url=item.findtext("link"),
            date=in_utc if in_utc.strip("0-: ") else item.findtext("pubDate"),
            source=site,
        )
    except InputError as error:
        return rejected(number, error, content)


def _lines(path: Path) -> Iterator[str]:
    for number, line in enumerate(dropwhile(str.isspace, lines(path))):
        yield _CONTROL.sub(" ", line) if number else _CONTROL.sub(" ", line).lstrip()


def _children_of_channel(path: Path) -> Iterator[ElementTree.Element]:
    parser: Any = ElementTree.XMLPullParser(["start", "end"])
    parents: list[ElementTree.Element] = []
    try:
        for line in _lines(path):
            parser.feed(line)
            for event, element in parser.read_events():
                if event == "start":
                    parents.append(element)
                    continue
                parents.pop()
                if len(parents) == 2:
                    yield element
                    parents[-1].remove(element)
        parser.close()
    except ElementTree.ParseError as error:
        raise InputError(f"the WordPress export is damaged or breaks off: {error}") from error
