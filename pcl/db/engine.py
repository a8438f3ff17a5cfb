"""Open the database, and give transactions that behave the same on SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from pcl.db.sqlite import check_sqlite_version, is_on_network
from pcl.db.tables import REVISION
from pcl.records.errors import DatabaseError, DatabaseUnavailableError, first_line

VERSION_TABLE = "pcl_schema"  # another application may be using Alembic's default name
LOCK_SPACE = 0x70636C  # "pcl" in ASCII: the key of our PostgreSQL advisory locks
_BUSY_SECONDS = 60


class Database:
    """A SQLite or PostgreSQL database. Opening it applies any pending migrations.

    `models_folder` is for migrations that need to read the models' manifests.
    """

    def __init__(self, url: str | Path, models_folder: Path) -> None:
        location = sa.URL.create("sqlite", database=str(url)) if isinstance(url, Path) else url
        self.engine = _create_engine(location)
        with self.read() as connection:
            revision = _read_revision(connection)
        if revision != REVISION:
            self._upgrade(revision, models_folder)
        elif self._is_network_file():
            self._set_journal_mode()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self.translate_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """Open a write transaction. Writers take turns, so what one has read is still true when it writes."""
        with self.translate_errors(), self.engine.begin() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(LOCK_SPACE)))
            yield connection

    def has_current_schema(self) -> bool:
        """Return False if another release has migrated the database since it was opened."""
        with self.read() as connection:
            return _read_revision(connection) == REVISION

    def close(self) -> None:
        self.engine.dispose()

    def _upgrade(self, revision: str | None, models_folder: Path) -> None:
        from pcl_migrations import list_revisions, upgrade_schema  # slow to import, and seldom needed

        if revision and revision not in list_revisions():
            self.close()
            raise DatabaseError(
                f"The database has schema {revision}, from a newer release of pcl; this one knows "
                f"{REVISION}. It was left untouched. Upgrade pcl-moderation to open it."
            )
        if self.engine.dialect.name == "sqlite":
            self._set_journal_mode()
        with self.write() as connection:
            upgrade_schema(connection, models_folder)

    def _is_network_file(self) -> bool:
        return self.engine.dialect.name == "sqlite" and is_on_network(Path(str(self.engine.url.database)))

    def _set_journal_mode(self) -> None:
        """Use WAL, in which readers never wait. On a network file system, use the rollback journal."""
        from filelock import FileLock  # slow to import

        mode = "DELETE" if self._is_network_file() else "WAL"
        # If two processes switch modes at once, SQLite fails one of them instead of waiting.
        with FileLock(f"{self.engine.url.database}.lock"), self.read() as connection:
            connection.exec_driver_sql(f"PRAGMA journal_mode = {mode}")

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Turn the driver's errors into DatabaseError, with a message that hides the password."""
        try:
            yield
        except sa.exc.DBAPIError as error:
            where = self.engine.url.set(query={}).render_as_string(hide_password=True)
            kind = DatabaseUnavailableError if _is_outage(error) else DatabaseError
            raise kind(f"The database {where} failed: {first_line(error.orig or error)}") from error


def _is_outage(error: sa.exc.DBAPIError) -> bool:
    """Return whether an error means that the server is unreachable, so that a retry may succeed.

    psycopg gives no SQLSTATE when it has no connection. Class 08 is a connection failure, and 57P is a server
    that is stopping or starting.
    """
    state = getattr(error.orig, "sqlstate", "")
    is_lost = isinstance(error, sa.exc.OperationalError) and (
        state is None or state.startswith(("08", "57P"))
    )
    return is_lost or error.connection_invalidated


def _create_engine(url_or_text: str | sa.URL) -> sa.Engine:
    try:
        url = sa.make_url(url_or_text)
        if url.drivername == "postgres":  # many hosting providers use this scheme
            url = url.set(drivername="postgresql")
        if url.get_backend_name() == "postgresql":
            if "@" in f"{url.host}{url.database}":  # the rest of a password, which errors would show
                raise DatabaseError("Write any @ in the password of PCL_DATABASE_URL as %40.")
            return sa.create_engine(url, pool_pre_ping=True)
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            check_sqlite_version()
            # With no isolation level the driver starts no transaction of its own.
            engine = sa.create_engine(url, connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None})
            sa.event.listen(engine, "connect", _prepare_sqlite)
            return engine
    except (sa.exc.ArgumentError, ValueError, ImportError):
        pass  # the library's message would show the URL with its password
    raise DatabaseError("PCL_DATABASE_URL must look like postgresql://user@host/name or sqlite:///file.db.")


def _prepare_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    # SQLite's own lower() handles only ASCII letters.
    connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)


def _read_revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(sa.table(VERSION_TABLE, sa.column("version_num")).select())


def stream_rows(connection: sa.Connection, query: sa.Executable) -> Iterator[dict[str, Any]]:
    """Yield a query's rows as dictionaries, without loading them all into memory."""
    return map(dict, connection.execute(query.execution_options(yield_per=1000)).mappings())


def build_insert(connection: sa.Connection, table: sa.Table) -> Any:
    """Return the database's own kind of INSERT statement, which can take an ON CONFLICT clause."""
    from sqlalchemy.dialects import postgresql, sqlite

    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def upsert(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    """Insert rows, replacing those with the same primary key."""
    if rows:
        insert = build_insert(connection, table)
        changes = {name: insert.excluded[name] for name in rows[0]}
        connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes), rows)
