"""Adding rows of interactions. SQLAlchemy's own way costs more per row than the database does."""

from collections.abc import Sequence
from itertools import chain, groupby
from typing import Any

import sqlalchemy as sa

from priora import clock
from priora.store.tables import interactions

Row = Sequence[Any]

_ROWS_PER_STATEMENT = 500
_CACHE_KILOBYTES = 65_536
_POSTGRES_TYPES = {sa.Text: "text", sa.Double: "float8"}


def insert_many(connection: sa.Connection, columns: Sequence[str], rows: Sequence[Row]) -> None:
    """Each database's quickest way in. Rows with no received_at arrived now."""
    same_for_all = {} if "received_at" in columns else {"received_at": clock.now()}
    insert = _insert_into_sqlite if connection.dialect.name == "sqlite" else _copy_into_postgres
    insert(connection, [*columns, *same_for_all], rows, list(same_for_all.values()))


def _insert_into_sqlite(
    connection: sa.Connection, columns: Sequence[str], rows: Sequence[Row], last_values: Sequence[int]
) -> None:
    connection.exec_driver_sql(f"PRAGMA cache_size = -{_CACHE_KILOBYTES}")
    # Without OR FAIL, each statement of several rows would keep a copy of every page that it changes.
    into = f"INSERT OR FAIL INTO {interactions.name} ({', '.join(columns)}) VALUES "
    marks = f"({', '.join(['?'] * (len(columns) - len(last_values)) + list(map(str, last_values)))})"
    pieces = (rows[at : at + _ROWS_PER_STATEMENT] for at in range(0, len(rows), _ROWS_PER_STATEMENT))
    for size, alike in groupby(pieces, len):
        values = [tuple(chain.from_iterable(piece)) for piece in alike]
        connection.exec_driver_sql(into + ", ".join([marks] * size), values)


def _copy_into_postgres(
    connection: sa.Connection, columns: Sequence[str], rows: Sequence[Row], last_values: Sequence[int]
) -> None:
    import psycopg

    statement = f"COPY {interactions.name} ({', '.join(columns)}) FROM STDIN (FORMAT BINARY)"
    cursor: Any = connection.connection.cursor()
    try:
        with cursor, cursor.copy(statement) as copy:
            copy.set_types([_POSTGRES_TYPES.get(type(interactions.c[name].type), "int8") for name in columns])
            for row in rows:
                copy.write_row((*row, *last_values))
    except psycopg.Error as error:
        raise sa.exc.DBAPIError(None, None, error) from error
