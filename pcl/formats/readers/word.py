"""Word drafts: one article, as it reads with every tracked change accepted."""

import re
from pathlib import Path
from typing import Any

import docx
from docx.oxml.ns import qn
from docx.text.paragraph import Paragraph

from pcl.formats import limits
from pcl.formats.documents import Origin, article
from pcl.formats.packed import check_archive, opening
from pcl.records.articles import NewsRow, RejectedRow

# Word keeps moved text at both places, and a text box in two versions.
_LIVE = "not(ancestor::w:del or ancestor::w:moveFrom or ancestor::*[local-name() = 'Fallback'])"


def read(path: Path, origin: Origin) -> NewsRow | RejectedRow:
    with opening("a Word file"), path.open("rb") as file:
        check_archive(path, most_xml=limits.DOCUMENT_BYTES)
        document = docx.Document(file)
        blocks = {p: text for p in document.element.body.xpath(f".//w:p[{_LIVE}]") if (text := _text(p))}
        title = document.core_properties.title
        if blocks:
            first = next(iter(blocks))
            style = Paragraph(first, document).style
            if style is not None and style.name in ("Title", "Heading 1"):
                title = blocks[first]
    return article(
        origin, [part for text in blocks.values() for part in re.split(r"\n\s*\n", text)], title=title
    )


def _text(paragraph: Any) -> str:
    """python-docx's own text of a paragraph leaves out tracked insertions."""
    runs = paragraph.xpath(f".//w:r[{_LIVE}]")
    return "".join(run.text for run in runs if next(run.iterancestors(qn("w:p"))) is paragraph).strip()
