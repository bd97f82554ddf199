"""This checkout against another installation of Priora on MovieLens 1M: training time and request rates.

Training is timed without a ranker. The model that is served has each installation's defaults.
"""

import json
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks import harness
from benchmarks.service import Load, in_turns
from tests.processes import Deployment

_ALGORITHMS = "bpmf", "wmf", "bpr"  # the last is served


def seconds_to_train(deployment: Deployment, algorithm: str) -> float:
    start = perf_counter()
    deployment.run("train", "--model", algorithm, "--algorithm", algorithm)
    return perf_counter() - start


def checksums(deployment: Deployment) -> set[str]:
    """Of every version's user and item factors."""
    manifests = [json.loads(file.read_text()) for file in deployment.home.glob("models/*/manifest.json")]
    sides = [manifest["artifact"]["model"][side] for manifest in manifests for side in ("users", "items")]
    return {side["rows"]["factors"]["sha256"] for side in sides}


def row(task: str, theirs: float, ours: float) -> dict[str, object]:
    return {"": task, "Other": theirs, "This checkout": ours, "Ratio": f"{ours / theirs:.3f}"}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("other", type=Path, help="the `priora` command of the other installation")
    parser.add_argument("--seconds", type=int, default=40, help="of each load")
    options, rows = parser.parse_args(), []
    with TemporaryDirectory() as name, ExitStack() as stack:
        folder, threads = Path(name), str(options.threads)
        both = [stack.enter_context(Deployment(folder / home, PRIORA_THREADS=threads)) for home in "ab"]
        both[0].priora = [options.other]
        both[1].environment["PRIORA_MODELS"] = json.dumps({name: {"ranker": "off"} for name in _ALGORITHMS})
        for deployment in both:
            deployment.run("import", options.data / "ml-1m/train.csv.gz")
        for algorithm in _ALGORITHMS:
            turns = [[seconds_to_train(each, algorithm) for each in both] for _ in range(1 + options.repeats)]
            # The first turn compiles the kernels.
            rows.append(row(f"Train {algorithm}, seconds", *map(median, zip(*turns[1:], strict=True))))
        are_equal = checksums(both[0]) == checksums(both[1])

        for deployment in both:
            deployment.run("train", "--algorithm", _ALGORITHMS[-1])
        (folder / "user_ids").write_text("\n".join(map(str, range(1, 6_041))))
        (folder / "item_ids").write_text("\n".join(map(str, range(1, 3_953))))
        urls = [f"{deployment.serve().base_url}/v1/recommendations" for deployment in both]
        for task, writes, batch in ("Lists", 0, 1), ("Single writes", 1, 1), ("Batches of 1,000", 1, 1_000):
            turn = 1 if batch == 1 else 10  # a commit of 16 batches alone takes about a second
            loads = [Load(task, url, writes, batch) for url in urls]
            rows.append(
                row(f"{task} a second", *in_turns(loads, folder, turn, options.seconds // turn)[:, 0])
            )
    harness.print_table(f"The factors are {'' if are_equal else 'NOT '}the same, bit for bit", rows)


if __name__ == "__main__":
    main()
