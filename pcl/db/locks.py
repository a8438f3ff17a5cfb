"""Named locks that end with the process that holds them, so that none has to be waited out or cleared.

They are PostgreSQL's session locks, or locked files beside a SQLite database.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol
from zlib import crc32

import sqlalchemy as sa

from pcl.db.engine import LOCK_SPACE, Database

# With these the server notices within a minute that a holder's machine has gone.
_KEEP_ALIVE = {"idle": 30, "interval": 10, "count": 3}


class Take(Protocol):
    def __call__(self, name: str, *, wait: bool = False) -> bool:
        """Whether the lock is ours now."""


@contextmanager
def locks(db: Database) -> Iterator[Take]:
    """Whatever is taken is held until the block ends."""
    with (_in_files if db.engine.dialect.name == "sqlite" else _in_a_session)(db) as take:
        yield take


def is_held(db: Database, name: str) -> bool:
    with locks(db) as take:
        return not take(name)


@contextmanager
def _in_files(db: Database) -> Iterator[Take]:
    from filelock import FileLock, Timeout  # slow to import

    folder = Path(f"{db.engine.url.database}.locks")
    folder.mkdir(exist_ok=True)

    def take(name: str, *, wait: bool = False) -> bool:
        try:
            held.enter_context(FileLock(folder / name, blocking=wait))
        except Timeout:
            return False
        return True

    with ExitStack() as held:
        yield take


@contextmanager
def _in_a_session(db: Database) -> Iterator[Take]:
    def take(name: str, *, wait: bool = False) -> bool:
        lock = sa.func.pg_advisory_lock if wait else sa.func.pg_try_advisory_lock
        with db.explained():
            return connection.scalar(sa.select(lock(LOCK_SPACE, crc32(name.encode()) >> 1))) is not False

    with db.explained():
        connection = db.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
    try:
        with db.explained():
            connection.exec_driver_sql(
                "; ".join(f"SET tcp_keepalives_{k} = {v}" for k, v in _KEEP_ALIVE.items())
            )
        yield take
    finally:
        with suppress(sa.exc.SQLAlchemyError):  # a server that restarted has forgotten them already
            connection.execute(sa.select(sa.func.pg_advisory_unlock_all()))
        connection.close()
