"""Load what the bundled model learns from, and divide the real news that calibrates and measures it."""

import gzip
import json
from collections.abc import Container
from pathlib import Path

from pcl.formats.labels import read_labels
from pcl.records.labels import Label, Span
from pcl.starter import FILES as STARTER_FILES
from pcl.text.canonical import canonical
from pcl.text.sentences import split_sentences
from pcl.text.words import digest

LABELS = Path(__file__).with_name("labels.jsonl")
WRITTEN = sorted(Path(__file__).with_name("written").glob("*.jsonl"))
ROUNDS = range(4)
_HARD_WRITTEN = ("features", "voices")


def read_open_text_rows(folder: Path) -> list[dict[str, str]]:
    with gzip.open(folder / "unlabelled.jsonl.gz") as unlabelled:
        return list(map(json.loads, [*(folder / "labels.jsonl").read_bytes().splitlines(), *unlabelled]))


def read_open_text(folder: Path) -> dict[str, str]:
    """Return every paragraph of the open-text corpus by its hash."""
    return {digest(row["text"]): row["text"] for row in read_open_text_rows(folder)}


def read_open_text_labels(open_text: dict[str, str], rounds: Container[int] = ROUNDS) -> list[Label]:
    """Return the labels from the given rounds of labelling, joined to the open text by hash."""
    labels = []
    for row in map(json.loads, LABELS.read_bytes().splitlines()):
        key, spans = row["hash"], tuple(Span(*span) for span in row["spans"])
        if row["round"] in rounds:
            labels.append(
                Label(key, key, open_text[key], row["grade"], None, tuple(row["categories"]), spans)
            )
    return labels


def read_training_labels(open_text: dict[str, str]) -> tuple[list[Label], list[Label]]:
    """Return the general labels, and the hard ones: those chosen or written for a model's weak points."""
    general = read_open_text_labels(open_text, ROUNDS[:-1])
    hard = read_open_text_labels(open_text, ROUNDS[-1:])
    for path in (*WRITTEN, *STARTER_FILES):
        (hard if path.stem in _HARD_WRITTEN else general).extend(read_graded(path))
    return general, hard


def read_graded(path: Path) -> list[Label]:
    return [record for record in read_labels(path, scale="graded") if isinstance(record, Label)]


def is_for_tuning(url: str) -> bool:
    """Return whether a real-news article is in the tuning half. The other half is only for measuring."""
    return int(digest(url), 16) % 2 == 0


def read_real_news(folder: Path, *, tuning: bool) -> list[Label]:
    return [label for label in read_graded(folder / "labels.jsonl") if is_for_tuning(label.article) == tuning]


def find_sentences(text: str) -> list[tuple[int, int]]:
    """Return the start and end of each sentence, or nothing if the text has only one."""
    sentences = split_sentences(canonical(text))
    return [(form.starts[0], form.ends[-1]) for form in sentences] if len(sentences) > 1 else []


def label_sentences(label: Label) -> list[Label]:
    """Label the sentences of a clean paragraph, or those of a patronizing one that hold a span."""
    labels = []
    for start, end in find_sentences(label.text):
        inside = (span for span in label.spans if start <= span.start and span.end <= end)
        spans = tuple(Span(span.start - start, span.end - start, span.category) for span in inside)
        if spans or label.grade == 0:
            text, categories = label.text[start:end], tuple({span.category: None for span in spans})
            labels.append(Label(digest(text), label.article, text, label.grade, None, categories, spans))
    return labels
