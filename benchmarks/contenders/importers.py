"""Loading a CSV file into the interactions table of a new database."""

import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa

from priora.config.settings import load_settings
from priora.store.database import Store
from priora.store.tables import interactions
from priora_migrations import open_store


def priora(_: Any, threads: int, file: str, server: str | None) -> dict[str, float]:
    from tests.importing import import_file

    with new_store(server) as store:
        began = time.perf_counter()
        import_file(store, Path(file))
        return {"seconds": time.perf_counter() - began, "rows": _count(store)}


def pandas(_: Any, threads: int, file: str, server: str | None, sqlalchemy: bool = True) -> dict[str, float]:
    import pandas as pd

    with new_store(server) as store:
        target = store.engine if sqlalchemy else sqlite3.connect(str(store.engine.url.database))
        began = time.perf_counter()
        frame = pd.read_csv(file, dtype={"user_id": str, "item_id": str}).assign(received_at=0)
        frame.to_sql(interactions.name, target, if_exists="append", index_label="position")
        return {"seconds": time.perf_counter() - began, "rows": _count(store)}


@contextmanager
def new_store(server: str | None) -> Iterator[Store]:
    """On SQLite, or in a database of its own on this PostgreSQL server."""
    with (
        TemporaryDirectory() as home,
        _new_database(server) as url,
        closing(
            open_store(load_settings(home=home, database_url=url or f"sqlite:///{home}/priora.db"))
        ) as store,
    ):
        yield store


@contextmanager
def _new_database(server: str | None) -> Iterator[str | None]:
    if server is None:
        yield None
        return
    url, name = sa.make_url(server).set(drivername="postgresql+psycopg"), f"priora_{uuid.uuid4().hex}"
    with sa.create_engine(url, isolation_level="AUTOCOMMIT").connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield url.set(database=name).render_as_string(hide_password=False)
        finally:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


def _count(store: Store) -> int:
    with store.read() as connection:
        return connection.execute(sa.select(sa.func.count()).select_from(interactions)).scalar_one()
