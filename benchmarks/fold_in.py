"""Users of MovieLens 1M as trained, and as left out of training and folded in from the same interactions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.harness import parser, print_table
from benchmarks.parts import Row
from benchmarks.splits import implicit_split
from priora_trainer.evaluation.ranking import Ranking
from priora_trainer.evaluation.scorecard import headline
from priora_trainer.evaluation.split import Split
from priora_trainer.training.fitting import fit


def compare(split: Split, threads: int) -> Iterator[Row]:
    left_out = split.snapshot.events.user_index % 10 == 0
    test, without = split.known(only=left_out), replace(split, is_test=split.is_test | left_out).train
    histories = split.train.by_user.take(split.train.users.rows(test.users)).to_scipy()
    for algorithm in "bpr", "warp", "sgd-mf", "wmf", "svd":
        trained = headline(fit(algorithm, split.train, threads=threads).model, test).value
        model = fit(algorithm, without, threads=threads).model
        index = model.items.ids.rows(split.train.items)
        known = (index[history.indices][index[history.indices] >= 0] for history in histories)
        users = [
            model.fold_in_user(model.items.observations(rows, np.ones(len(rows), np.float32)))
            for rows in known
        ]
        factors = np.concatenate([user.factors for user in users]), test.embeddings(model)[1].factors
        folded_in = Ranking(test, *factors).metrics()["ndcg"].value
        yield {
            "algorithm": algorithm,
            "trained": trained,
            "folded in": folded_in,
            "share": f"{folded_in / trained:.1%}",
        }


def main() -> None:
    options = parser(__doc__).parse_args()
    print_table(
        "NDCG@10 of every tenth user", compare(implicit_split(options.data, "ml-1m"), options.threads)
    )


if __name__ == "__main__":
    main()
