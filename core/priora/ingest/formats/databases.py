"""Connecting to the user's own database, read-only and with a deadline."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from priora.errors import InvalidInput
from priora.ingest.workspace import first_line

_CONNECT_SECONDS = 10
_STATE = "priora"
_STEPS_BETWEEN_CHECKS = 100_000
_BACKENDS = {"postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql"}
_URL_ADVICE = (
    "the source's URL must be like postgresql://user:password@host/name, mysql://user:password@host/name"
    " or sqlite:///file.db; write @ in a password as %40"
)


@contextmanager
def connect(url: str, query: str, timeout: float) -> Iterator[sa.Connection]:
    """A connection for this query. It fails after `timeout` seconds with no row. No error shows the URL."""
    engine, state = _create_engine(url, timeout), {"heard_at": time.monotonic()}
    try:
        with _open(engine) as connection:
            connection.info[_STATE] = state
            if engine.dialect.name == "postgresql":
                from priora.ingest.formats import postgres_source

                postgres_source.prepare(connection, query, timeout)
            elif engine.dialect.name == "mysql":
                _prepare_mysql(connection, timeout)
            else:
                _prepare_sqlite(connection, timeout)
            yield connection
    except (sa.exc.DBAPIError, UnicodeError) as error:
        cause = first_line(getattr(error, "orig", None) or error)
        if time.monotonic() - state["heard_at"] >= timeout:
            raise InvalidInput(f"the source sent nothing within its timeout of {timeout:g} seconds") from None
        raise InvalidInput(f"cannot read the source, which is opened read-only: {cause}") from None
    finally:
        engine.dispose()


def restart_deadline(connection: sa.Connection) -> None:
    """Note that rows have arrived."""
    connection.info[_STATE]["heard_at"] = time.monotonic()


def decode(data: bytes) -> str:
    """Text from a database that checks no encoding. A byte that is not UTF-8 becomes a lone surrogate."""
    return str(data, "utf-8", "surrogateescape")


def _create_engine(text: str, timeout: float) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InvalidInput(_URL_ADVICE) from None
    seconds = round(min(max(timeout, 2), _CONNECT_SECONDS))
    if url.get_backend_name() == "sqlite":
        file = Path(url.database or "").absolute()
        if not file.is_file():
            raise InvalidInput(f"the source {file} is not a file")
        uri = f"{file.as_uri()}?mode=ro"
        return sa.create_engine("sqlite://", creator=lambda: sqlite3.connect(uri, uri=True, timeout=seconds))
    if (backend := _BACKENDS.get(url.get_backend_name())) is None or "@" in (url.host or ""):
        raise InvalidInput(_URL_ADVICE)
    url = url.set(query={"connect_timeout": str(seconds), **url.query})
    try:
        if backend == "postgres":
            from priora.store import postgres

            return postgres.create_engine(url, timeout)
        # `connect_timeout` does not cover the greeting of a server that has accepted the connection.
        waits = {"read_timeout": seconds, "write_timeout": seconds}
        return sa.create_engine(url.set(drivername="mysql+pymysql"), connect_args=waits, hide_parameters=True)
    except ImportError:
        raise InvalidInput(f"this source needs Priora's `{backend}` extra") from None


def _open(engine: sa.Engine) -> sa.Connection:
    try:
        return engine.connect()
    except sa.exc.DBAPIError as error:
        raise InvalidInput(f"cannot connect to the source: {first_line(error.orig or error)}") from None
    except TypeError:
        raise InvalidInput("the source's URL has an option that its driver does not know") from None


def _prepare_mysql(connection: sa.Connection, timeout: float) -> None:
    for statement in (
        "SET time_zone = '+00:00'",
        "SET SESSION TRANSACTION READ ONLY",
        "START TRANSACTION READ ONLY",
    ):
        connection.exec_driver_sql(statement)
    driver: Any = connection.connection.driver_connection
    driver._read_timeout = timeout  # PyMySQL has no other way to change it


def _prepare_sqlite(connection: sa.Connection, timeout: float) -> None:
    connection.exec_driver_sql("PRAGMA query_only = ON")
    driver: Any = connection.connection.driver_connection
    driver.text_factory, info = decode, connection.info[_STATE]
    driver.set_progress_handler(lambda: time.monotonic() - info["heard_at"] > timeout, _STEPS_BETWEEN_CHECKS)
