"""Time and peak memory of the real commands as the log grows.

    python -m benchmarks.scale --sizes 1_000_000 10_000_000

It needs about 15 GB of disk in `--scratch` for each 100 million interactions.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.harness import print_table

MODELS = {"bpr": ["factors=64", "epochs=10"], "bpmf": ["factors=32", "epochs=20"]}


class Cost(NamedTuple):
    """The wall time and peak memory of one command."""

    seconds: float
    megabytes: float


def priora(home: Path, *arguments: object, other: Path | None = None) -> Cost:
    """Run this checkout's command, or `other`."""
    command = [*([other] if other else [sys.executable, "-m", "priora_cli"]), *map(str, arguments)]
    started = time.perf_counter()
    child = subprocess.Popen(command, env=os.environ | {"PRIORA_HOME": str(home)}, stdout=sys.stderr)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def train(home: Path, model: str, algorithm: str, threads: int, *flags: str) -> Cost:
    settings = [f"--set={setting}" for setting in MODELS[algorithm]]
    return priora(
        home, "train", "--model", model, "--algorithm", algorithm, "--threads", threads, *settings, *flags
    )


def measure(size: int, options: argparse.Namespace) -> dict[str, Cost]:
    with TemporaryDirectory(dir=options.scratch) as scratch:
        home, file = Path(scratch, "home"), Path(scratch, "log.parquet")
        # In a child, since the peak memory of a process starts from its parent's.
        subprocess.run([sys.executable, "-m", "benchmarks.generated", str(size), file], check=True)
        costs = {"import": priora(home, "import", file)}
        for algorithm in MODELS:
            costs[algorithm] = train(home, algorithm, algorithm, options.threads, "--no-evaluate")
        disk = {
            path.name.split("-")[0]: megabytes(path) for path in [home / "priora.db", *home.glob("models/*")]
        }
        print_table(f"Megabytes on disk at {size:,}", [disk])
    return costs


def default_training(size: int, options: argparse.Namespace) -> Iterator[dict[str, object]]:
    """A new model's `priora train` with no settings, in turns with another installation's."""
    with TemporaryDirectory(dir=options.scratch) as scratch:
        home, file, names = Path(scratch, "home"), Path(scratch, "log.parquet"), map(str, count())
        subprocess.run([sys.executable, "-m", "benchmarks.generated", str(size), file], check=True)
        priora(home, "import", file, other=options.beside)
        for algorithm in MODELS:
            flags = "train", "--algorithm", algorithm, "--threads", options.threads, "--model"
            turns = [
                [priora(home, *flags, next(names), other=other) for other in (options.beside, None)]
                for _ in range(options.repeats)
            ]
            theirs, ours = (
                Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*turns, strict=True)
            )
            ratios = {
                "× its time": ours.seconds / theirs.seconds,
                "× its memory": ours.megabytes / theirs.megabytes,
            }
            yield {"algorithm": algorithm, **ours._asdict(), **ratios}


def megabytes(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.glob("*")]) >> 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10**6, 10**7, 10**8])
    parser.add_argument("--scratch", type=Path, help="default: the temporary directory")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--beside", type=Path, help="another `priora`: compare default training runs with it")
    options = parser.parse_args()
    if options.beside:
        for size in 5_000, *options.sizes:  # the first compiles the kernels
            print_table(f"{size:,} interactions", default_training(size, options))
        return
    measure(20_000, options)  # compiles the kernels
    before: dict[str, Cost] = {}
    for size in options.sizes:
        rounds = [measure(size, options) for _ in range(options.repeats)]
        costs = {
            step: Cost(*map(median, zip(*(each[step] for each in rounds), strict=True))) for step in rounds[0]
        }
        growth = {
            step: {"× the size before": costs[step].seconds / cost.seconds} for step, cost in before.items()
        }
        print_table(
            f"{size:,} interactions",
            [{"step": s, **c._asdict(), **growth.get(s, {})} for s, c in costs.items()],
        )
        before = costs


if __name__ == "__main__":
    main()
