"""Reading the user's own database, which is never written to."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from priora.errors import InvalidInput
from priora.ingest.table import Table, as_text, spool_cells
from priora.ingest.workspace import Workspace, first_line

Rows = Iterable[Sequence[object]]

_ROWS_PER_FETCH = 10_000
_CONNECT_SECONDS = 10
_POSTGRES, _MYSQL = "postgresql+psycopg", "mysql+pymysql"
_DRIVERS = {"postgresql": _POSTGRES, "postgres": _POSTGRES, "mysql": _MYSQL, "mariadb": _MYSQL}
_EXTRAS = {"postgresql": "postgres", "mysql": "mysql"}
_READ_ONLY_SETUP = {
    "postgresql": ["SET TRANSACTION READ ONLY"],
    "mysql": ["SET time_zone = '+00:00'", "SET SESSION TRANSACTION READ ONLY", "START TRANSACTION READ ONLY"],
    "sqlite": ["PRAGMA query_only = ON"],
}
_URL_ADVICE = (
    "the source's URL must be like postgresql://user:password@host/name, mysql://user:password@host/name"
    " or sqlite:///file.db; write @ in a password as %40"
)


def read_query(work: Workspace, url: str, query: str) -> Table:
    with run_query(url, as_statement(query)) as (names, rows):
        return as_table(work, names, rows)


@contextmanager
def run_query(url: str, query: sa.Executable) -> Iterator[tuple[list[str], Rows]]:
    """Run a query read-only, and yield its column names and a stream of rows. No error shows the URL."""
    engine = _create_engine(url)
    try:
        with _connect(engine) as connection:
            for statement in _READ_ONLY_SETUP[engine.dialect.name]:
                connection.exec_driver_sql(statement)
            with connection.execute(query, execution_options={"yield_per": _ROWS_PER_FETCH}) as result:
                if not result.returns_rows:
                    raise InvalidInput("the query must be a SELECT")
                yield list(result.keys()), result
    except sa.exc.DBAPIError as error:
        cause = first_line(error.orig or error)
        raise InvalidInput(f"cannot read the source, which is opened read-only: {cause}") from None
    finally:
        engine.dispose()


def as_statement(query: str) -> sa.TextClause:
    """The user's SQL as a statement, in which a colon marks no parameter."""
    return sa.text(query.strip().removesuffix(";").replace(":", r"\:") + "\n")


def as_table(work: Workspace, names: Sequence[str], rows: Rows) -> Table:
    """A query's rows as a table of text, numbered from 1."""
    numbered = ((number, "", *map(as_text, row)) for number, row in enumerate(rows, 1))
    return Table(spool_cells(work, numbered, len(names)), names, "the query's result", unit="row")


def _create_engine(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InvalidInput(_URL_ADVICE) from None
    if url.get_backend_name() == "sqlite":
        file = Path(url.database or "").absolute()
        if not file.is_file():
            raise InvalidInput(f"the source {file} is not a file")
        return sa.create_engine("sqlite://", creator=lambda: _open_sqlite(file))
    if url.get_backend_name() not in _DRIVERS or "@" in (url.host or ""):
        raise InvalidInput(_URL_ADVICE)
    query = {"connect_timeout": str(_CONNECT_SECONDS), **url.query}
    url = url.set(drivername=_DRIVERS[url.get_backend_name()], query=query)
    try:
        return sa.create_engine(url, hide_parameters=True)
    except ImportError:
        raise InvalidInput(f"this source needs Priora's `{_EXTRAS[url.get_backend_name()]}` extra") from None


def _connect(engine: sa.Engine) -> sa.Connection:
    try:
        return engine.connect()
    except TypeError:
        raise InvalidInput("the source's URL has an option that its driver does not know") from None


def _open_sqlite(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=_CONNECT_SECONDS)
