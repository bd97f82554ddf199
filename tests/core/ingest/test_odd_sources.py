"""Sources that hang, and values that other systems allow."""

from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

from priora import clock
from priora.config.sections import Source
from priora.errors import InvalidInput
from priora.ingest.importing import read_interactions
from priora.ingest.sources import pull
from priora.store import key_values
from tests.conftest import new_postgres_database
from tests.core.conftest import engine_for
from tests.core.ingest.test_sources import stored
from tests.proxy import Proxy

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i), 1 FROM n"


@contextmanager
def connected(url):
    engine = engine_for(f"{url}?client_encoding=utf8" if url.startswith("postgres") else url)
    with engine.connect() as connection:
        yield connection.exec_driver_sql
    engine.dispose()


def pulled(store, url, query="SELECT * FROM orders", **options):
    return pull(store, "shop", Source(url=url, query=query, skip_invalid=True, **options))


def rejects(store):
    return (store.home / "shop.rejects.csv").read_text()


@pytest.mark.parametrize(
    ("kind", "query"),
    [
        ("postgres_url", "SELECT pg_sleep(600), 1"),
        ("new_mysql_url", "SELECT sleep(4), 1"),
        ("sqlite", ENDLESS),
    ],
)
def test_a_query_that_hangs_times_out_and_is_named_until_a_pull_succeeds(
    request, other_store, tmp_path, kind, query
):
    (tmp_path / "shop.db").touch()
    url = "sqlite:///shop.db" if kind == "sqlite" else request.getfixturevalue(kind)
    with pytest.raises(InvalidInput, match=r"timeout of 0\.5 seconds"):
        pulled(other_store, url, query, timeout=0.5)
    assert "timeout" in key_values.source_errors(other_store)["shop"]
    assert pulled(other_store, url, "SELECT 'u' AS user_id, 'a' AS item_id").added == 1
    assert key_values.source_errors(other_store) == {}


@pytest.mark.parametrize("kind", ["postgres_url", "new_mysql_url"])
def test_a_source_that_accepts_connections_and_never_answers_times_out(request, other_store, kind):
    with Proxy(request.getfixturevalue(kind)) as proxy:
        proxy.lose()
        with pytest.raises(InvalidInput, match=r"timeout|timed out"):
            pulled(other_store, proxy.url, timeout=1)


def test_postgresqls_padding_styles_infinities_and_long_rows(postgres_url, other_store):
    with connected(postgres_url) as run:
        for setting in ("DateStyle = 'SQL, DMY'", "IntervalStyle = iso_8601"):
            run(f"ALTER DATABASE {sa.make_url(postgres_url).database} SET {setting}")
        run("""CREATE TABLE orders (user_id char(9), item_id numeric(30, 2), created_at timestamptz,
            note text, took interval DEFAULT '1 day', valid_until date DEFAULT 'infinity')""")
        run("""INSERT INTO orders VALUES
            (' 007', 12345678901234567890, '2024-02-01 09:00Z', repeat('é', 1500000)),
            ('u', 2, 'infinity', ''), ('u', 3, '2024-01-01Z', repeat('x', 3000000))""")
    outcomes = [pulled(other_store, postgres_url, cursor="created_at")[:3] for _ in range(2)]
    assert outcomes == [(1, 0, 2), (0, 1, 1)]
    [row] = stored(other_store)
    assert row[:2] == (" 007", "12345678901234567890")
    assert row.timestamp == clock.to_microseconds(datetime(2024, 2, 1, 9))
    assert "infinity" in rejects(other_store)


def test_text_in_a_sql_ascii_source_is_read_as_utf8_or_is_a_bad_row(other_store):
    with new_postgres_database("ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0") as url:
        with connected(url) as run:
            run("CREATE TABLE orders (user_id text, item_id varchar)")
            run(r"INSERT INTO orders VALUES ('求人', 'é'), (E'caf\xe9', 'a')")
        assert pulled(other_store, url)[:3] == (1, 0, 1)
    assert stored(other_store)[0][:2] == ("求人", "é")
    assert "not UTF-8" in rejects(other_store)


def test_mysqls_zero_date_is_a_bad_row_and_moves_no_cursor(new_mysql_url, other_store):
    with connected(new_mysql_url) as run:
        run("SET sql_mode = ''")
        run("CREATE TABLE orders (user_id CHAR(9), item_id INT, created_at DATETIME)")
        run("INSERT INTO orders VALUES ('u', 1, 0), ('u', 2, '2024-01-31 09:00'), ('u', 3, '2024-00-00')")
    assert pulled(other_store, new_mysql_url, cursor="created_at")[:3] == (1, 0, 2)
    assert key_values.get(other_store, "source:shop")["cursor"]["time"] == "2024-01-31T09:00:00"


@pytest.mark.parametrize(
    ("kind", "column", "too_large"),
    [
        ("postgres_url", "real", 2**24 + 1),
        ("postgres_url", "float8", 2**53 + 1),
        ("new_mysql_url", "FLOAT", 1_234_567),
    ],
)
def test_a_float_that_has_lost_digits_is_no_id(request, other_store, kind, column, too_large):
    url = request.getfixturevalue(kind)
    with connected(url) as run:
        run(f"CREATE TABLE orders (user_id {column}, item_id text)")
        run(f"INSERT INTO orders VALUES (123456, '1e+20'), ({too_large}, 'a')")
    assert pulled(other_store, url)[:3] == (1, 0, 1)
    assert stored(other_store)[0][:2] == ("123456", "1e+20")
    assert "all its digits" in rejects(other_store)


def test_parquet_ids_are_read_as_the_user_knows_them_or_refused(tmp_path):
    def read(ids):
        pq.write_table(pa.table({"user_id": ids, "item_id": ["a"] * len(ids)}), tmp_path / "rows.parquet")
        return [row.user_id for row in read_interactions(tmp_path / "rows.parquet")]

    long = "12345678901234567890"
    assert read(pa.array([Decimal(long), Decimal(100)], pa.decimal128(38, 9))) == [long, "100"]
    assert read(pa.array([2**24 - 1, 1_000_000, 7], pa.float32())) == ["16777215", "1000000", "7"]
    for ids in (pa.array([123456789.0], pa.float32()), pa.array([2.0**60], pa.float64())):
        with pytest.raises(InvalidInput, match="all its digits"):
            read(ids)
