"""Remove what a database's files keep of deleted rows."""

import sqlite3
from contextlib import closing
from pathlib import Path

from pcl.db.engine import Database
from pcl.records.errors import DatabaseError

WAIT_SECONDS = 60.0


def purge_deleted_rows(db: Database) -> None:
    """Rewrite a SQLite database. On PostgreSQL, only renew the statistics, which hold samples of values."""
    if db.engine.dialect.name == "sqlite":
        purge_sqlite_file(Path(str(db.engine.url.database)))
        return
    with db.translate_errors(), db.engine.begin() as connection:
        connection.exec_driver_sql("ANALYZE articles, paragraphs, review_log, article_sides, labels")
        connection.exec_driver_sql("ANALYZE files, rejected_rows, runs")


def purge_sqlite_file(path: Path) -> None:
    """Rewrite a SQLite file from its live rows, and empty its write-ahead log.

    `secure_delete` would not do: earlier writes may have left copies of a row in other pages.
    """
    try:
        with closing(sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level=None)) as connection:
            connection.execute("VACUUM")
            is_busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    except sqlite3.Error as error:
        raise DatabaseError(f"{path} can't be rewritten: {error}.") from error
    if is_busy:
        raise DatabaseError(f"Another program keeps reading {path}, so its old pages can't be overwritten.")
