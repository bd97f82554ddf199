"""Connections to PostgreSQL that never wait for ever.

The server's own time-outs cannot end a wait for a server, or a proxy, that has stopped answering. So the
client gives up, and has the server end the abandoned session, which may hold the log's lock.
"""

import secrets
import threading
from collections.abc import Generator
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa

T = TypeVar("T")

_CONNECT_SECONDS = 5
_PING_SECONDS = 1
_TURN_SECONDS = 0.1
_END_SESSIONS = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = ANY(%s)"


class Connection(psycopg.Connection[Any]):
    """A connection that closes, with an error, once the server has been silent for `timeout` seconds."""

    timeout: float = _CONNECT_SECONDS
    was_abandoned = False

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._until_silent(gen), *arguments, **options)

    def _until_silent(self, operation: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """psycopg resumes an operation with the socket's readiness, or ten times a second with none."""
        try:
            awaited, heard_at = next(operation), monotonic()
            while True:
                if ready := (yield awaited):
                    heard_at = monotonic()
                elif monotonic() - heard_at > self.timeout:
                    self.was_abandoned = True
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"it gave no answer for {self.timeout:g} seconds")
                awaited = operation.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result


def create_engine(url: sa.URL, timeout: float) -> sa.Engine:
    """An engine of `Connection`s. Whoever checks one out sets its `timeout`."""
    connect_timeout = str(round(min(max(timeout, 2), _CONNECT_SECONDS)))
    defaults = {"connect_timeout": connect_timeout, "tcp_user_timeout": "10000", "keepalives_idle": "10"}
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg", query={**defaults, "client_encoding": "utf8", **url.query}),
        connect_args={"prepare_threshold": None},  # prepared statements do not survive PgBouncer
        isolation_level="READ COMMITTED",  # under a stricter default, writers that queue for a lock fail
        pool_pre_ping=True,
        pool_timeout=timeout,
        hide_parameters=True,
    )
    sessions = _Sessions()
    sa.event.listen(
        engine, "do_connect", lambda _, __, arguments, options: sessions.open(*arguments, **options)
    )
    sa.event.listen(engine, "checkin", _prepare_for_ping)
    return engine


def _prepare_for_ping(connection: Connection | None, _: object) -> None:
    if connection is not None:
        connection.timeout = _PING_SECONDS


class _Sessions:
    """Opens the connections of one engine, each under a name of its own by which it can be ended."""

    def __init__(self) -> None:
        self._opened: dict[str, Connection] = {}
        self._is_silent = False
        self._turn = threading.Lock()

    def open(self, *arguments: Any, **options: Any) -> Connection:
        """While the server is silent, one caller at a time waits for it, and the others fail at once."""
        if not self._is_silent:
            return self._open(*arguments, **options)
        if not self._turn.acquire(timeout=_TURN_SECONDS):
            raise psycopg.errors.ConnectionTimeout("connection timeout expired")
        try:
            return self._open(*arguments, **options)
        finally:
            self._turn.release()

    def _open(self, *arguments: Any, application_name: str = "priora", **options: Any) -> Connection:
        name = f"{application_name[:40]} {secrets.token_hex(8)}"
        try:
            connection = Connection.connect(*arguments, application_name=name, **options)
        except psycopg.OperationalError as error:
            self._is_silent = isinstance(error, psycopg.errors.ConnectionTimeout)
            raise
        self._is_silent, self._opened[name] = False, connection
        self._end_abandoned(connection)
        return connection

    def _end_abandoned(self, connection: Connection) -> None:
        closed = {name: earlier for name, earlier in self._opened.copy().items() if earlier.closed}
        if abandoned := [name for name, earlier in closed.items() if earlier.was_abandoned]:
            connection.timeout = _PING_SECONDS
            with suppress(psycopg.ProgrammingError, psycopg.NotSupportedError):  # a host may not allow it
                connection.execute(_END_SESSIONS, [abandoned])
            connection.rollback()
        for name in closed:
            self._opened.pop(name, None)
