"""Import speed: against pandas, and beside live writes."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np

from benchmarks import harness
from benchmarks.contenders.importers import new_store
from benchmarks.harness import Contender
from priora.data.interactions import Interaction
from priora.store.interactions import log


def movielens(data: Path, folder: Path) -> Path:
    file = folder / "ml-1m.csv"
    duckdb.read_csv([data / "ml-1m" / f"{part}.csv.gz" for part in ("train", "test")]).write_csv(str(file))
    return file


def generated(folder: Path) -> Path:
    """A log in time order, with a long-tailed user for every 50 rows and an item for every 100."""
    file, rows = folder / "generated.csv", 1_000_000

    def long_tailed(salt: str, count: int) -> str:
        return f"'{salt}' || floor({count} * pow(hash(n, '{salt}') / pow(2, 64), 3))::BIGINT"

    if not file.exists():
        duckdb.sql(f"""
            SELECT {long_tailed("u", rows // 50)} AS user_id, {long_tailed("i", rows // 100)} AS item_id,
                1 + hash(n) % 5 AS rating, 1600000000 + n AS timestamp
            FROM range({rows}) AS numbers(n)""").write_csv(str(file))
    return file


def against_pandas(server: str | None, folder: Path, options: argparse.Namespace) -> list[dict[str, object]]:
    table: list[dict[str, object]] = []
    for name in options.files:
        file = movielens(options.data, folder) if name == "ml-1m" else generated(folder)
        settings = {"file": str(file), "server": server}
        # On SQLite, pandas is quickest on a bare sqlite3 connection.
        theirs = Contender("pandas", "importers:pandas", {**settings, "sqlalchemy": server is not None})
        results = harness.race([Contender("Priora", "importers:priora", settings), theirs], {}, options)
        ours, peer = results.values()
        assert ours.outputs["rows"] == peer.outputs["rows"]
        seconds = {f"{name}, s": result.seconds for name, result in results.items()}
        table.append({"File": file.stem, **seconds, "Times as fast": peer.seconds / ours.seconds})
    return table


def live_writes(server: str | None, folder: Path, _: argparse.Namespace) -> list[dict[str, object]]:
    """One writer commits a row every 20 ms while the command imports."""
    waits = []
    command = [sys.executable, "-m", "priora_cli", "import", str(generated(folder))]
    with new_store(server) as store:
        url = store.engine.url.render_as_string(hide_password=False)
        environment = os.environ | {"PRIORA_HOME": str(store.home), "PRIORA_DATABASE_URL": url}
        began = time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as importer:
            while importer.poll() is None:
                asked = time.perf_counter()
                log.append(store, [[Interaction("live", "item")]])
                waits.append(1000 * (time.perf_counter() - asked))
                time.sleep(0.02)
        seconds = time.perf_counter() - began
    assert importer.returncode == 0
    return [
        {
            "Whole command, s": seconds,
            "Writes": len(waits),
            "Median, ms": np.median(waits),
            "Longest, ms": max(waits),
        }
    ]


PARTS = {"pandas": against_pandas, "live": live_writes}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--postgres", metavar="URL", help="a server to use instead of SQLite")
    parser.add_argument("--files", nargs="+", choices=["ml-1m", "generated"], default=["ml-1m"])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    duckdb.sql("SET enable_progress_bar = false")
    with TemporaryDirectory() as folder:
        for part in options.only:
            title = f"{'PostgreSQL' if options.postgres else 'SQLite'}: {part}"
            harness.print_table(title, PARTS[part](options.postgres, Path(folder), options))


if __name__ == "__main__":
    main()
