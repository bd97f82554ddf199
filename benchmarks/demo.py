"""How soon an installed `priora demo` gives its first recommendation, with no kernel compiled yet."""

import argparse
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.harness import print_table
from tests.processes import Deployment


def first_answer(command: Path) -> float:
    with (
        TemporaryDirectory() as folder,
        Deployment(Path(folder, "home"), NUMBA_CACHE_DIR=folder) as deployment,
    ):
        deployment.priora, started = [command], perf_counter()
        answer = deployment.serve(command="demo").get("/v1/recommendations", params={"user_id": "seeker-3"})
        assert answer.json()["model_version"], answer.text
        return perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the `priora` of an environment made by `pip install .`")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    seconds = [first_answer(options.command) for _ in range(options.repeats)]
    print_table("Seconds to the first answer", [{"median": median(seconds), "slowest": max(seconds)}])


if __name__ == "__main__":
    main()
