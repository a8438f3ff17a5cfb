"""Markdown: one article, with details from any front matter."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

from pcl.formats import limits, markup
from pcl.formats.decoding import whole_text
from pcl.formats.documents import Origin, article
from pcl.formats.rows import columns
from pcl.records.articles import NewsRow, RejectedRow

_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+) *\n([\w-]+ *[:=].*?)\n\1 *(?:\n|$)", re.DOTALL)
_FIELD = re.compile(r"""^([\w-]+) *[:=] *(["']?)(.*)\2$""", re.MULTILINE)


def read(path: Path, origin: Origin) -> NewsRow | RejectedRow:
    text = whole_text(path)
    fields = {}
    if front := _FRONT_MATTER.match(text):
        fields = {name: value for name, _, value in _FIELD.findall(front[2])}
        text = text[front.end() :]
    details = {column: fields[name] for column, name in columns(fields, None).items()}
    # The parser drops what lies below its own limit, so that is set past ours.
    parser = MarkdownIt("commonmark", {"maxNesting": limits.DEPTH + 1}).enable(["table", "strikethrough"])
    html = parser.render(text)
    paragraphs = markup.paragraphs(html)
    headline = paragraphs[0] if paragraphs and html.startswith("<h1>") else None
    return article(
        origin,
        paragraphs,
        title=details.get("title") or headline,
        url=details.get("url"),
        date=details.get("published_at"),
        source=details.get("source"),
    )
