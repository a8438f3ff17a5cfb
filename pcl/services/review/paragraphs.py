"""Finding a paragraph, and showing it within its article."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pcl.db import Connection, search
from pcl.db.review import decisions
from pcl.db.search import Search as Search
from pcl.records.errors import InputError
from pcl.records.scores import Highlight, Score
from pcl.services.workspace import Workspace

Row = dict[str, Any]

_REACH = 40  # paragraphs of context on each side
_COUNT_UP_TO = 10_000


class NotFoundError(InputError):
    """No paragraph or decision has this id."""


@dataclass(frozen=True)
class Passage:
    """A paragraph within its article. Where it is to be judged blind, it has no `score`."""

    id: int
    text: str
    article: Row
    before: list[str]
    after: list[str]
    communities: tuple[str, ...]
    superseded: bool
    score: Score | None
    threshold: float | None


@dataclass(frozen=True)
class Found:
    rows: list[Row]
    total: int
    more: bool  # counting stopped at `total`


def stored(connection: Connection, paragraph_id: int) -> Row:
    if (row := search.paragraph(connection, paragraph_id)) is None:
        raise NotFoundError(f"There is no paragraph {paragraph_id}.")
    return row


def passage(connection: Connection, row: Row, *, blind: bool = False) -> Passage:
    return Passage(
        row["paragraph_id"],
        row["text"],
        {name: row[name] for name in ("title", "source", "url", "published_at")},
        *search.neighbours(connection, row, _REACH),
        communities=names(row["communities"]),
        superseded=row["superseded_at"] is not None,
        score=None if blind else score_of(row),
        threshold=None if blind else row["threshold"],
    )


def score_of(row: Row) -> Score:
    return Score(
        probability=row["probability"],
        uncertainty=row["uncertainty"],
        flagged=row["flagged"],
        not_scored_reason=row["not_scored_reason"],
        categories=names(row["categories"]),
        highlights=tuple(Highlight(*each) for each in json.loads(row["highlights"] or "[]")),
        quoted=row["quoted"],
    )


def names(joined: str | None) -> tuple[str, ...]:
    return tuple(joined.split(",")) if joined else ()


def get_paragraph(workspace: Workspace, paragraph_id: int) -> Row:
    with workspace.db.read() as connection:
        return stored(connection, paragraph_id)


def open_paragraph(workspace: Workspace, paragraph_id: int) -> tuple[Passage, list[Row]]:
    """With all that the log holds on its text."""
    with workspace.db.read() as connection:
        row = stored(connection, paragraph_id)
        return passage(connection, row), decisions.history(connection, row["article_id"], row["digest"])


def find(workspace: Workspace, wanted: Search, offset: int, limit: int) -> Found:
    at_most = max(_COUNT_UP_TO, offset + limit)
    with workspace.db.read() as connection:
        rows = list(search.ranked(connection, wanted, offset, limit))
        total = search.count(connection, wanted, at_most + 1)
    return Found(rows, min(total, at_most), total > at_most)


def find_all(workspace: Workspace, wanted: Search) -> Iterator[Row]:
    with workspace.db.read() as connection:
        yield from search.ranked(connection, wanted)


def find_after(workspace: Workspace, wanted: Search, after: int, limit: int) -> list[Row]:
    """By id, so that a reader's place holds while rows come and go."""
    with workspace.db.read() as connection:
        return search.by_id(connection, wanted, after, limit)


def recent_sources(workspace: Workspace) -> list[str]:
    with workspace.db.read() as connection:
        return search.recent_sources(connection)
