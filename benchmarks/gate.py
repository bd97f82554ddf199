"""Whether the promotion gate passes ordinary retrains and refuses ruined ones, as a log grows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.datasets import LOADERS
from benchmarks.harness import parser, print_table
from priora.artifacts.artifact import Artifact
from priora.data.feedback import FeedbackRules
from priora.data.interactions import Snapshot
from priora.errors import TrainingFailed
from priora_trainer.algorithms import NAMES, find
from priora_trainer.training.pipeline import train
from priora_trainer.training.spec import TrainingSpec

_RETRAINS = 20


def as_a_log(snapshot: Snapshot) -> Snapshot:
    """The events in the order of their times, or at random where they have none."""
    events = snapshot.events
    order = np.lexsort((np.random.default_rng(0).random(len(events)), events.timestamp))
    return replace(snapshot, events=events.take(order))


def up_to(log: Snapshot, share: float) -> Snapshot:
    rows = int(share * len(log.events))
    return replace(log, events=log.events.take(slice(rows)), position=rows, arrival=np.arange(1, rows + 1))


def ruined(snapshot: Snapshot, spec: TrainingSpec) -> Iterator[tuple[str, Snapshot, TrainingSpec]]:
    events, rng = snapshot.events, np.random.default_rng(0)
    shuffled = replace(events, item_index=rng.permutation(events.item_index))
    yield "shuffled", replace(snapshot, events=shuffled), spec
    yield "truncated", up_to(snapshot, 1 / 5), spec
    if "learning_rate" in spec.algorithm.config.model_fields:
        yield "diverged", snapshot, replace(spec, settings={"learning_rate": 10})
    elif spec.algorithm.target == "rating":
        rating = np.where(rng.random(len(events)) < 1e-3, np.float32(1e30), events.rating)
        yield "diverged", replace(snapshot, events=replace(events, rating=rating)), spec


def outcome(snapshot: Snapshot, spec: TrainingSpec, live: Artifact, threads: int) -> str:
    try:
        return "PROMOTED" if train(snapshot, spec, live=live, threads=threads).passed else "refused"
    except TrainingFailed:
        return "failed"


def trial(log: Snapshot, spec: TrainingSpec, threads: int) -> dict[str, object]:
    first = up_to(log, 1 / 2)
    live, promoted = train(first, spec, threads=threads).artifact(first), 0
    for share in np.linspace(1 / 2, 1, _RETRAINS + 1)[1:]:
        snapshot = up_to(log, share)
        previous, candidate = live, train(snapshot, spec, live=live, threads=threads)
        if candidate.passed:
            live, promoted = candidate.artifact(snapshot), promoted + 1
        else:
            print(f"{spec.algorithm.name} at {share:.1%} of the log:", *candidate.reasons)
    faults = {name: outcome(data, how, previous, threads) for name, data, how in ruined(snapshot, spec)}
    return {
        "algorithm": spec.algorithm.name,
        "ordinary retrains promoted": f"{promoted} of {_RETRAINS}",
        **faults,
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--set", choices=LOADERS, default="ml-100k")
    arguments.add_argument("--algorithms", nargs="+", choices=NAMES, default=["bpmf", "bpr", "wmf"])
    options = arguments.parse_args()
    log = as_a_log(LOADERS[options.set](options.data).snapshot)
    specs = (TrainingSpec(find(name), FeedbackRules()) for name in options.algorithms)
    print_table(options.set, (trial(log, spec, options.threads) for spec in specs))


if __name__ == "__main__":
    main()
