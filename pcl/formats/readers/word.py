"""Read a Word file as one article, with all tracked changes accepted."""

from pathlib import Path
from typing import Any

import docx
from docx.oxml.ns import qn

from pcl.formats import limits
from pcl.formats.documents import Origin, build_article
from pcl.formats.packed import catch_parser_errors, check_archive
from pcl.records.articles import NewsRow, RejectedRow

# Skips deleted text and duplicates: Word stores moved text at both places, and text boxes twice.
_LIVE = "not(ancestor::w:del or ancestor::w:moveFrom or ancestor::*[local-name() = 'Fallback'])"
_PARTS_BY_STYLE = {"subtitle": "standfirst", "standfirst": "standfirst", "caption": "caption"}


def read(path: Path, origin: Origin) -> NewsRow | RejectedRow:
    with catch_parser_errors("a Word file"), path.open("rb") as file:
        check_archive(path, max_xml_bytes=limits.DOCUMENT_BYTES)
        document = docx.Document(file)
        blocks = {
            p: text for p in document.element.body.xpath(f".//w:p[{_LIVE}]") if (text := _extract_text(p))
        }
        style_names = {style.style_id: (style.name or "").casefold() for style in document.styles}
        properties = document.core_properties
        title = properties.title
        parts: dict[str, list[str]] = {"body": [], "standfirst": [], "caption": []}
        for number, (block, text) in enumerate(blocks.items()):
            style = style_names.get(block.style, "")
            if number == 0 and style in ("title", "heading 1", "headline"):
                title = text
            parts[_PARTS_BY_STYLE.get(style, "body")].append(text)
    return build_article(
        origin,
        parts["body"],
        title=title,
        standfirst=" ".join(parts["standfirst"]),
        captions=parts["caption"],
        author=properties.author,
        section=properties.category,
    )


def _extract_text(paragraph: Any) -> str:
    """Return a paragraph's text with its tracked insertions, which python-docx's own `text` leaves out."""
    runs = paragraph.xpath(f".//w:r[{_LIVE}]")
    return "".join(run.text for run in runs if next(run.iterancestors(qn("w:p"))) is paragraph).strip()
