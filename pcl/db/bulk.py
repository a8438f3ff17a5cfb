"""Insert many rows directly through the database driver, which is much faster than through SQLAlchemy."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

import sqlalchemy as sa

Columns = Mapping[str, Sequence[Any]]

_ROWS_PER_STATEMENT = 100


def format_time(value: datetime) -> str:
    """Format a UTC time as SQLAlchemy does for SQLite. `insert` makes PostgreSQL read it as UTC too."""
    return value.isoformat(" ", "microseconds")[:26]


def insert(connection: sa.Connection, table: sa.TableClause, columns: Columns) -> None:
    """Insert rows, given as the values of each column. SQLAlchemy's column defaults are not applied."""
    # The drivers bind None slowly, so empty columns are left out.
    filled = {name: values for name, values in columns.items() if values.count(None) < len(values)}
    if filled:
        (_insert_values if connection.dialect.name == "sqlite" else _copy_rows)(connection, table, filled)


def match_any(
    connection: sa.Connection, column: sa.ColumnElement[Any], values: Sequence[Any]
) -> sa.ColumnElement[bool]:
    """Return the condition `column IN values`, using one bound parameter for any number of values."""
    if connection.dialect.name == "sqlite":
        listed = sa.func.json_each(sa.literal(values, sa.JSON)).table_valued("value")
        return column.in_(sa.select(listed.c.value))
    return column == sa.any_(sa.literal(values, sa.ARRAY(column.type)))


def _insert_values(connection: sa.Connection, table: sa.TableClause, columns: Columns) -> None:
    # Keys are hashes, so inserts touch random pages of their index. A larger cache keeps it in memory.
    connection.exec_driver_sql("PRAGMA cache_size = -24000")
    # With this and OR FAIL, SQLite keeps no journal for each statement. An error ends the transaction anyway.
    connection.exec_driver_sql("PRAGMA defer_foreign_keys = ON")
    flat = tuple(chain.from_iterable(zip(*columns.values(), strict=True)))
    placeholders, size = f"({', '.join('?' * len(columns))})", _ROWS_PER_STATEMENT * len(columns)
    parts = [flat[start : start + size] for start in range(0, len(flat), size)]
    for same_length in filter(None, (parts[:-1], parts[-1:])):
        values_clause = ", ".join([placeholders] * (len(same_length[0]) // len(columns)))
        statement = f"INSERT OR FAIL INTO {table.name} ({', '.join(columns)}) VALUES {values_clause}"
        connection.exec_driver_sql(statement, same_length)


def _copy_rows(connection: sa.Connection, table: sa.TableClause, columns: Columns) -> None:
    import psycopg

    connection.exec_driver_sql("SET LOCAL TIME ZONE 'UTC'")
    driver: Any = connection.connection.driver_connection
    statement = f"COPY {table.name} ({', '.join(columns)}) FROM STDIN"
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in zip(*columns.values(), strict=True):
                copy.write_row(row)
    except psycopg.Error as error:
        raise sa.exc.DBAPIError.instance(None, None, error, psycopg.Error) from error
