"""Read a plain text file as one article."""

from collections.abc import Iterator
from pathlib import Path

from pcl.formats import values
from pcl.formats.decoding import check_decoded, read_text
from pcl.formats.paragraphs import split_paragraphs
from pcl.formats.rows import reject_row
from pcl.records.articles import NewsRow, RejectedRow
from pcl.records.errors import InputError


def read(path: Path) -> Iterator[NewsRow | RejectedRow]:
    text = read_text(path)
    line, end = 1, 0
    for paragraph in split_paragraphs(text):
        start = text.index(paragraph, end)
        line += text.count("\n", end, start)
        try:
            yield NewsRow(line, (values.check_length(check_decoded(paragraph)),))
        except InputError as error:
            yield reject_row(line, error, paragraph)
        line, end = line + paragraph.count("\n"), start + len(paragraph)
