"""The memory and time that the costliest requests to each route take, under a memory cap. Generated data."""

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import print_table
from tests import hostile
from tests.processes import Deployment


def measure(folder: Path, items: int, seed: int) -> Iterator[tuple[hostile.Request, hostile.Cost]]:
    """Each request's cost. A server that has grown is replaced, so that it has no spare memory to hide it."""
    with Deployment(folder / "trained") as trained:
        hostile.fill(trained.open_store(), items)
        trained.run("train", "--ranker", "on")
        pending = list(hostile.requests(trained.serve().get("/openapi.json").json(), items, seed))
    while pending:
        shutil.rmtree(folder / "home", ignore_errors=True)
        with Deployment(shutil.copytree(folder / "trained", folder / "home")) as deployment:
            server, grown = deployment.serve(), 0.0
            while pending and grown < 10:
                request, before = pending.pop(0), hostile.resident_megabytes(server)
                yield request, hostile.send(server, request)
                grown += hostile.resident_megabytes(server) - before


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--items", type=int, default=10_000)
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    with TemporaryDirectory() as folder:
        costs = list(measure(Path(folder), options.items, options.seed))
    rows = []
    for route in dict.fromkeys(request[:2] for request, _ in costs):
        for is_refused in (False, True):
            own = [(r, c) for r, c in costs if r[:2] == route and (c.status >= 400) == is_refused]
            if own:
                request, cost = max(own, key=lambda pair: pair[1].megabytes)
                statuses, slowest = sorted({c.status for _, c in own}), max(c.seconds for _, c in own)
                worst = {"most MB": round(cost.megabytes), "by": request.name, "most seconds": slowest}
                rows.append({"route": " ".join(route), "requests": len(own), "statuses": statuses, **worst})
    print_table(f"{len(costs)} requests, with a cap of {hostile.CAP_MEGABYTES} MB more", rows)


if __name__ == "__main__":
    main()
