"""Read a plain text file as one article."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from pcl.formats import values
from pcl.formats.decoding import read_lines
from pcl.formats.rows import reject_row
from pcl.records.articles import NewsRow, RejectedRow
from pcl.records.errors import InputError


def read(path: Path) -> Iterator[NewsRow | RejectedRow]:
    runs = groupby(enumerate(read_lines(path), 1), key=lambda numbered: bool(numbered[1].strip()))
    blocks = [list(run) for filled, run in runs if filled]
    for block in blocks:
        line, text = block[0][0], "".join(line for _, line in block).strip()
        for paragraph in values.split_paragraphs(text) if len(blocks) == 1 else [text]:
            try:
                yield NewsRow(line, (values.check_length(paragraph),))
            except InputError as error:
                yield reject_row(line, error, paragraph)
            line += paragraph.count("\n") + 1
