"""Labelled paragraphs: training data and the holdout."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import sqlalchemy as sa

from pcl.db.tables.labels import labels
from pcl.records import Label, Span, Split
from pcl.text import fingerprint


def load(connection: sa.Connection, split: Split | None = None) -> list[Label]:
    """In the order they were imported."""
    query = labels.select().order_by(labels.c.id)
    return [
        Label(
            key=row.key,
            article=row.article,
            text=row.text,
            grade=row.grade,
            community=row.community,
            categories=None if row.categories is None else tuple(row.categories),
            spans=tuple(Span(*span) for span in row.spans),
            split=row.split,
        )
        for row in connection.execute(query.where(labels.c.split == split) if split else query)
    ]


def any_stored(connection: sa.Connection) -> bool:
    return connection.execute(sa.select(labels.c.id).limit(1)).first() is not None


def holdout_fingerprints(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(labels.c.fingerprint).where(labels.c.split == "holdout")))


def add(connection: sa.Connection, new: Sequence[Label], file_id: int) -> None:
    if new:
        connection.execute(labels.insert(), [_values(label, file_id) for label in new])


def change(connection: sa.Connection, label: Label, file_id: int) -> None:
    connection.execute(labels.update().where(labels.c.key == label.key).values(_values(label, file_id)))


def _values(label: Label, file_id: int) -> dict[str, Any]:
    return {
        "key": label.key,
        "article": label.article,
        "split": label.split,
        "text": label.text,
        "fingerprint": fingerprint(label.text),
        "grade": label.grade,
        "community": label.community,
        "categories": label.categories,
        "spans": [astuple(span) for span in label.spans],
        "file_id": file_id,
    }
