"""Connections and transactions, on SQLite and PostgreSQL alike."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from priora.config.settings import Settings
from priora.errors import DatabaseUnavailable, InvalidInput
from priora.store.model_files import ModelFiles

T = TypeVar("T")
Row = Sequence[Any]
Rows = Sequence[Row]

_BUSY_TIMEOUT_SECONDS = 30
_VALUES_PER_QUERY = 5_000
_ROWS_PER_FETCH = 20_000
_SQLITE_PRAGMAS = """PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 67108864;"""


class Store:
    """A deployment's database and model files."""

    def __init__(self, settings: Settings) -> None:
        self.engine = _create_engine(settings)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self.home = settings.home
        self.files = _model_files(settings)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A transaction on a consistent snapshot. Keep it short: SQLite's log grows while it is open."""
        with self._connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that is durable when the block ends, and leaves nothing if it raises."""
        with self._connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:  # a frozen process must not keep the log's lock from all the others
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '2min'")
            yield connection
            connection.commit()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except sa.exc.TimeoutError as error:
            raise DatabaseUnavailable("the database is unavailable: every connection is busy") from error
        except sa.exc.IntegrityError:
            raise
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise DatabaseUnavailable(f"the database is unavailable: {cause}") from error


def insert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT in the connection's dialect, which supports ON CONFLICT."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def upsert(connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows. Where a primary key is taken, overwrite the given columns."""
    statement = insert(connection, table)
    replaced = {name: statement.excluded[name] for name in rows[0]}
    connection.execute(statement.on_conflict_do_update(index_elements=table.primary_key, set_=replaced), rows)


def chunked(values: Sequence[T], size: int = _VALUES_PER_QUERY) -> Iterator[Sequence[T]]:
    """Consecutive slices of the values, by default short enough for one IN list."""
    return (values[at : at + size] for at in range(0, len(values), size))


def batches(connection: sa.Connection, query: sa.Executable) -> Iterator[Rows]:
    """Stream a query's result in batches of rows."""
    return connection.execute(query, execution_options={"yield_per": _ROWS_PER_FETCH}).partitions()


def _model_files(settings: Settings) -> ModelFiles:
    if settings.models_url is None:
        return ModelFiles(settings.home / "models")
    from priora.store.object_store import ObjectStoreFiles

    return ObjectStoreFiles(settings.home / "model-cache", settings.models_url)


def _create_engine(settings: Settings) -> sa.Engine:
    url = _url(settings)
    backend = url.get_backend_name()
    if backend == "sqlite":
        if url.database in (None, "", ":memory:"):
            raise InvalidInput("database_url must name a file, as in sqlite:///priora.db")
        Path(url.database or "").parent.mkdir(parents=True, exist_ok=True)
        arguments = {"timeout": _BUSY_TIMEOUT_SECONDS, "isolation_level": None}
        engine = sa.create_engine(url, connect_args=arguments, hide_parameters=True)
        sa.event.listen(engine, "connect", lambda connection, _: connection.executescript(_SQLITE_PRAGMAS))
        return engine
    if backend not in ("postgres", "postgresql"):
        raise InvalidInput(f"database_url names {backend}; Priora stores in sqlite or postgresql")
    # Without the time-outs, a server that vanishes holds a thread for a quarter of an hour.
    defaults = {"connect_timeout": "5", "tcp_user_timeout": "10000", "keepalives_idle": "10"}
    url = url.set(drivername="postgresql+psycopg", query={**defaults, "client_encoding": "utf8", **url.query})
    try:
        # Prepared statements do not survive PgBouncer.
        unprepared = {"prepare_threshold": None}
        return sa.create_engine(url, connect_args=unprepared, pool_pre_ping=True, hide_parameters=True)
    except ImportError as error:
        raise InvalidInput("PostgreSQL needs Priora's `postgres` extra, which installs psycopg") from error


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.home.absolute() / "priora.db"))
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(settings.database_url.get_secret_value())
        if "@" not in (url.host or ""):  # or the host holds part of the password, which an error would show
            return url
    raise InvalidInput(
        "database_url is not a URL like postgresql://user:password@host/name; write @ in a password as %40"
    )
