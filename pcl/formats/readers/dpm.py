"""The Don't Patronize Me files, as their authors distribute them."""

import csv
import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pcl.formats.values import category, grade
from pcl.records.articles import RejectedRow
from pcl.records.errors import InputError
from pcl.records.labels import CATEGORIES, Label, Span, Split

log = logging.getLogger(__name__)

PARAGRAPHS = "dontpatronizeme_pcl.tsv"
_SPANS = "dontpatronizeme_categories.tsv"
_SPLITS: dict[Split, str] = {
    "train": "train_semeval_parids-labels.csv",
    "holdout": "dev_semeval_parids-labels.csv",
}


def is_part(path: Path) -> bool:
    """Whether a file belongs to the data set, and is read with its paragraphs or not at all."""
    return path.name in (_SPANS, *_SPLITS.values(), "task4_test.tsv")


def read_labels(path: Path) -> Iterator[Label | RejectedRow]:
    """`path` is the paragraphs' file. The holdout keeps the order of the official dev file."""
    splits = _official_split(path.parent)
    spans = defaultdict(list)
    if has_spans := (path.parent / _SPANS).exists():
        for _, fields in _rows(path.parent / _SPANS):
            spans[fields[0]].append(fields)
    order = {paragraph: place for place, paragraph in enumerate(splits)}
    for line, fields in sorted(_rows(path), key=lambda row: order.get(row[1][0], len(order))):
        try:
            paragraph, article, keyword, _country, text, label = fields
            found = tuple(_span(text, *span[5:9]) for span in spans[paragraph])
            categories = tuple(name for name in CATEGORIES if any(span.category == name for span in found))
            yield Label(
                key=f"dpm:{paragraph}",
                article=f"dpm:{article}",
                text=text,
                grade=grade(label),
                community=keyword,
                categories=categories if has_spans else None,
                spans=found,
                split=splits.get(paragraph),
            )
        except (InputError, ValueError, TypeError) as error:
            yield RejectedRow(line, f"the row or its spans are damaged: {error}", "\t".join(fields))


def read_test_texts(path: Path) -> list[str]:
    """The unlabelled test file, in its order."""
    rows = [fields for _, fields in _rows(path)]
    if not rows or any(len(fields) != 5 for fields in rows):
        raise InputError(f"{path} is not SemEval's test file, which has five fields a line.")
    return [fields[4] for fields in rows]


def _official_split(folder: Path) -> dict[str, Split]:
    # The authors' repository keeps these two in a folder of their own.
    paths = {split: path for split, name in _SPLITS.items() for path in folder.rglob(name)}
    if len(paths) == 1:
        raise InputError(f"the official split needs both {' and '.join(_SPLITS.values())} in its folder")
    if not paths:
        log.warning("The official split's files are not in %s, so a hash chooses the holdout.", folder)
    return {fields[0]: split for split, path in paths.items() for _, fields in _rows(path, ",")}


def _rows(path: Path, delimiter: str = "\t") -> Iterator[tuple[int, list[str]]]:
    """Every record is on one line. The disclaimer above them has no delimiter."""
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if delimiter in line:
                yield number, next(csv.reader([line], delimiter=delimiter))


def _span(text: str, start: str, end: str, words: str, name: str) -> Span:
    """A few published offsets are a character off, so the words themselves win where they are found."""
    found = text.find(words, max(0, int(start) - 2))
    if found < 0:
        return Span(int(start), min(int(end), len(text)), category(name))
    return Span(found, found + len(words), category(name))
