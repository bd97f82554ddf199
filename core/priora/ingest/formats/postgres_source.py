"""Reading a PostgreSQL source, so that no setting of its own and no odd value stops the import."""

from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader

from priora.ingest.formats.databases import decode

_TIME_TYPES = ("date", "time", "timetz", "timestamp", "timestamptz", "interval")
_ANY_OTHER_TYPE = 0


class _Text(Loader):
    """Text in which a byte that is not UTF-8 becomes a lone surrogate."""

    def load(self, data: Buffer) -> str:
        return decode(bytes(data))


class _PaddedText(_Text):
    """A `char(n)`, without the spaces that fill it."""

    def load(self, data: Buffer) -> str:
        return super().load(data).rstrip(" ")


class _Time(Loader):
    """A date or time, or its text if Python has no such value, as for `infinity`."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        usual: Any = psycopg.adapters.get_loader(oid, self.format)
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> Any:
        try:
            return self._usual.load(data)
        except psycopg.DataError:
            return str(data, "ascii")


def prepare(connection: sa.Connection, query: str, timeout: float) -> None:
    """Begin a read-only transaction in which to run the query."""
    driver: Any = connection.connection.driver_connection
    driver.timeout = timeout
    connection.exec_driver_sql(
        "SET TRANSACTION READ ONLY; SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres;"
        f" SET LOCAL client_encoding = UTF8; SET LOCAL statement_timeout = {round(1_000 * timeout)}"
    )
    if driver.info.parameter_status("server_encoding") == "SQL_ASCII" and query.isascii():
        # Asked for UTF-8, such a server ends the whole query at the first text that is not.
        connection.exec_driver_sql("SET LOCAL client_encoding = SQL_ASCII")
        for kind in ("text", "varchar", "name", _ANY_OTHER_TYPE):
            driver.adapters.register_loader(kind, _Text)
    driver.adapters.register_loader("bpchar", _PaddedText)
    for kind in _TIME_TYPES:
        driver.adapters.register_loader(kind, _Time)
