import pytest

from tests.service.site import Site


@pytest.fixture
def site(tmp_path):
    """The service in this process, on SQLite."""
    with Site(home=tmp_path / "home") as made:
        yield made


@pytest.fixture
def each_site(tmp_path, database_url):
    with Site(home=tmp_path / "home", database_url=database_url) as made:
        yield made
