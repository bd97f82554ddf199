"""Retraining after 1% more interactions: from the live version, against from nothing.

Both are whole `priora train` commands with no ranker, with and without `--no-evaluate`, and both are
scored on the next interactions of the generated log.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from scipy import sparse

from benchmarks.generated import LogGenerator
from benchmarks.harness import print_table
from benchmarks.matrices import dataset_of, held_out_of
from benchmarks.scale import priora
from priora.artifacts.artifact import Artifact
from priora.config.settings import load_settings
from priora.scoring import prediction
from priora.store.models import registry
from priora.store.reading import snapshots
from priora_migrations import open_store
from priora_trainer.evaluation.metrics import rating_metrics
from priora_trainer.evaluation.scorecard import headline

ALGORITHMS = "bpr", "bpmf"


def quality(artifact: Artifact, test: pa.Table) -> dict[str, float]:
    model, history = artifact.model, artifact.history
    users, items = (
        side.ids.rows(test[name].to_pylist())
        for side, name in [(model.users, "user_id"), (model.items, "item_id")]
    )
    known = (users >= 0) & (items >= 0)
    users, items = users[known], items[known]
    if model.target == "rating":
        scores = prediction.scores(model.users.embeddings.take(users), model.items.embeddings.take(items))
        return {"RMSE": rating_metrics(scores, test["rating"].to_numpy()[known], users)["rmse"].value}
    shape = len(model.users.ids), len(model.items.ids)
    past = (
        model.users.ids.rows(history.users)[history.events.user_index],
        model.items.ids.rows(history.items)[history.events.item_index],
    )
    seen, wanted = (
        sparse.csr_matrix((np.ones(len(cells[0]), bool), cells), shape) for cells in (past, (users, items))
    )
    train = replace(dataset_of(seen), users=model.users.ids, items=model.items.ids)
    return {"NDCG@10": headline(model, held_out_of(train, wanted > seen)).value}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10**7)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    generator, grown = LogGenerator(options.size), options.size * 101 // 100
    test = next(generator.batches(grown, grown + 100_000))
    with TemporaryDirectory() as scratch:
        home, file = Path(scratch), Path(scratch, "log.parquet")

        def train(name: str, algorithm: str, *flags: str) -> float:
            given = "--model", name, "--algorithm", algorithm, "--threads", options.threads, "--ranker", "off"
            return priora(home, "train", *given, *flags).seconds

        generator.write(file)
        priora(home, "import", file)
        for algorithm in ALGORITHMS:
            train(algorithm, algorithm, "--no-evaluate")
        generator.write(file, options.size, grown)
        priora(home, "import", file)
        store, rows = open_store(load_settings(home=home)), []
        for algorithm, flags in product(ALGORITHMS, [[], ["--no-evaluate"]]):
            cold, warm = [], []
            for repeat in range(options.repeats):
                cold.append(train(fresh := f"cold-{len(rows)}-{repeat}", algorithm, *flags))
                registry.promote(store, algorithm, 1)
                warm.append(train(algorithm, algorithm, "--warm-start", *flags))
            for start, name, seconds in ("nothing", fresh, median(cold)), ("live", algorithm, median(warm)):
                figures = {"seconds": seconds, "speed-up": median(cold) / seconds}
                rows.append(
                    {
                        "algorithm": algorithm,
                        "evaluated": not flags,
                        "from": start,
                        **figures,
                        **quality(snapshots.load_live_artifact(store, name), test),
                    }
                )
    print_table(f"{options.size:,} interactions and 1% more", rows)


if __name__ == "__main__":
    main()
