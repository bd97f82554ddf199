import uuid
from contextlib import closing

import pytest
import sqlalchemy as sa

from priora.config.settings import load_settings
from priora.ingest.importing import read_interactions
from priora.ingest.options import Options
from priora_migrations import open_store
from tests.importing import import_file

DRIVERS = {"postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql", "sqlite": "sqlite"}


def engine_for(url):
    url = sa.make_url(url)
    return sa.create_engine(url.set(drivername=DRIVERS[url.get_backend_name()]), isolation_level="AUTOCOMMIT")


@pytest.fixture
def new_mysql_url(mysql_url):
    name, engine = f"priora_test_{uuid.uuid4().hex}", engine_for(mysql_url)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
        yield sa.make_url(mysql_url).set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name}")
    engine.dispose()


@pytest.fixture
def save(tmp_path):
    def write(content, name="data"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def read(save):
    """The interactions in a file of this content."""
    return lambda content, **options: list(read_interactions(save(content), Options(**options)))


@pytest.fixture
def load(store, save):
    return lambda content, kind="interactions", **options: import_file(
        store, save(content), kind, Options(**options)
    )


@pytest.fixture
def other_store(tmp_path):
    """A second store, on SQLite."""
    with closing(open_store(load_settings(home=tmp_path / "other"))) as opened:
        yield opened
