"""Read a Word file as one article, with all tracked changes accepted."""

import re
from pathlib import Path
from typing import Any

import docx
from docx.oxml.ns import qn
from docx.text.paragraph import Paragraph

from pcl.formats import limits
from pcl.formats.documents import Origin, build_article
from pcl.formats.packed import catch_parser_errors, check_archive
from pcl.records.articles import NewsRow, RejectedRow

# Skips deleted text and duplicates: Word stores moved text at both places, and text boxes twice.
_LIVE = "not(ancestor::w:del or ancestor::w:moveFrom or ancestor::*[local-name() = 'Fallback'])"


def read(path: Path, origin: Origin) -> NewsRow | RejectedRow:
    with catch_parser_errors("a Word file"), path.open("rb") as file:
        check_archive(path, max_xml_bytes=limits.DOCUMENT_BYTES)
        document = docx.Document(file)
        blocks = {
            p: text for p in document.element.body.xpath(f".//w:p[{_LIVE}]") if (text := _extract_text(p))
        }
        title = document.core_properties.title
        if blocks:
            first = next(iter(blocks))
            style = Paragraph(first, document).style
            if style is not None and style.name in ("Title", "Heading 1"):
                title = blocks[first]
    return build_article(
        origin, [part for text in blocks.values() for part in re.split(r"\n\s*\n", text)], title=title
    )


def _extract_text(paragraph: Any) -> str:
    """Return a paragraph's text with its tracked insertions, which python-docx's own `text` leaves out."""
    runs = paragraph.xpath(f".//w:r[{_LIVE}]")
    return "".join(run.text for run in runs if next(run.iterancestors(qn("w:p"))) is paragraph).strip()
