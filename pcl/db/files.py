"""The files that were read, and the rows of them that were kept aside."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa

from pcl.articles import RejectedRow
from pcl.db.engine import stream
from pcl.db.tables.news import files, rejected_rows


def begin_reading(connection: sa.Connection, path: str) -> int:
    """The file's id. What its last reading left is cleared, since this one replaces it."""
    file_id: int | None = connection.scalar(sa.select(files.c.id).where(files.c.path == path))
    if file_id is None:
        return int(connection.execute(files.insert().values(path=path).returning(files.c.id)).scalar_one())
    connection.execute(files.update().where(files.c.id == file_id).values(digest=None, paragraphs=None))
    connection.execute(rejected_rows.delete().where(rejected_rows.c.file_id == file_id))
    return file_id


def finish_reading(connection: sa.Connection, file_id: int, digest: str, paragraphs: int) -> None:
    connection.execute(
        files.update().where(files.c.id == file_id).values(digest=digest, paragraphs=paragraphs)
    )


def already_read(connection: sa.Connection, digest: str) -> tuple[int, int] | None:
    """The id and the paragraph count of a file with this content, under any name."""
    row = connection.execute(
        sa.select(files.c.id, files.c.paragraphs).where(files.c.digest == digest)
    ).first()
    return (row.id, row.paragraphs) if row else None


def reject(connection: sa.Connection, file_id: int, rows: Sequence[RejectedRow]) -> None:
    if rows:
        connection.execute(rejected_rows.insert(), [{"file_id": file_id, **asdict(row)} for row in rows])


def count_rejected(connection: sa.Connection, file_id: int) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(rejected_rows.c.file_id == file_id)) or 0


def rejected_mention(connection: sa.Connection, file_id: int, words: str) -> bool:
    """Whether a rejected row of the file holds these words, as they are or with JSON's escaped slashes."""
    spellings = [
        rejected_rows.c.content.contains(each, autoescape=True) for each in (words, words.replace("/", r"\/"))
    ]
    query = sa.select(rejected_rows.c.id).where(rejected_rows.c.file_id == file_id, sa.or_(*spellings))
    return connection.execute(query.limit(1)).first() is not None


def rejected(
    connection: sa.Connection, file_id: int | None = None, limit: int | None = None
) -> Iterator[dict[str, Any]]:
    query = _REJECTED if file_id is None else _REJECTED.where(files.c.id == file_id)
    return stream(connection, query.limit(limit))


_REJECTED = (
    sa.select(files.c.path.label("file"), *rejected_rows.c["line", "reason", "content", "rejected_at"])
    .join_from(rejected_rows, files)
    .order_by(rejected_rows.c.id)
)
REJECTED_COLUMNS = _REJECTED.selected_columns.keys()
