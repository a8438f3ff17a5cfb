"""Named locks that are released when their process ends, so that a crash leaves no stale lock.

On PostgreSQL they are session-level advisory locks. On SQLite they are locked files beside the database.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol
from zlib import crc32

import sqlalchemy as sa

from pcl.db.engine import LOCK_SPACE, Database

# TCP keepalive settings, with which the server notices within a minute that a lock holder's machine is down.
_KEEP_ALIVE = {"idle": 30, "interval": 10, "count": 3}


class AcquireLock(Protocol):
    def __call__(self, name: str, *, wait: bool = False) -> bool:
        """Try to acquire the named lock, and return whether that succeeded."""


@contextmanager
def open_locks(db: Database) -> Iterator[AcquireLock]:
    """Yield a function that acquires locks. They are all released when the block ends."""
    with (_open_file_locks if db.engine.dialect.name == "sqlite" else _open_session_locks)(db) as acquire:
        yield acquire


def is_held(db: Database, name: str) -> bool:
    with open_locks(db) as acquire:
        return not acquire(name)


@contextmanager
def _open_file_locks(db: Database) -> Iterator[AcquireLock]:
    from filelock import FileLock, Timeout  # slow to import

    folder = Path(f"{db.engine.url.database}.locks")
    folder.mkdir(exist_ok=True)

    def acquire(name: str, *, wait: bool = False) -> bool:
        try:
            held.enter_context(FileLock(folder / name, blocking=wait))
        except Timeout:
            return False
        return True

    with ExitStack() as held:
        yield acquire


@contextmanager
def _open_session_locks(db: Database) -> Iterator[AcquireLock]:
    def acquire(name: str, *, wait: bool = False) -> bool:
        lock = sa.func.pg_advisory_lock if wait else sa.func.pg_try_advisory_lock
        with db.translate_errors():
            return connection.scalar(sa.select(lock(LOCK_SPACE, crc32(name.encode()) >> 1))) is not False

    with db.translate_errors():
        connection = db.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
    try:
        with db.translate_errors():
            connection.exec_driver_sql(
                "; ".join(f"SET tcp_keepalives_{k} = {v}" for k, v in _KEEP_ALIVE.items())
            )
        yield acquire
    finally:
        with suppress(sa.exc.SQLAlchemyError):  # a server that restarted has already released them
            connection.execute(sa.select(sa.func.pg_advisory_unlock_all()))
        connection.close()
