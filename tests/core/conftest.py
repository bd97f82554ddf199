from contextlib import closing

import pytest

from priora.config.settings import load_settings
from priora.ingest.importing import read_interactions
from priora.ingest.options import Options
from priora_migrations import open_store
from tests.importing import import_file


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
