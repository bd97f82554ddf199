"""Quality of the ranking algorithms: their defaults against tuned iALS, and two published protocols."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.harness import Contender, parser, run
from benchmarks.parts import Row, run_parts
from benchmarks.splits import arrays_of, at_most, implicit_split, ndcg_of, validation_of
from priora.scoring.embeddings import Embeddings
from priora_trainer.algorithms import find
from priora_trainer.evaluation.ranking import Ranking
from priora_trainer.evaluation.scorecard import headline
from priora_trainer.evaluation.split import Split
from priora_trainer.training.fitting import candidate_configs, fit
from priora_trainer.training.pipeline import train
from priora_trainer.training.spec import TrainingSpec

# Each set whole, and thinned at random to a few interactions for each user.
SHARES = {
    "ml-100k": (1, 0.07),
    "ml-1m": (1, 0.05, 0.02),
    "gowalla": (1, 0.2, 0.08),
    "online-retail": (1, 0.05),
}
NCF_SETTINGS = {
    "popularity": {},
    "svd": {"factors": 52},
    "wmf": {"unobserved_weight": 0.3, "regularization": 0.007, "epochs": 12},
    "sgd-mf": {},
    "bpr": {},
    "warp": {},
}


def defaults(options: argparse.Namespace) -> Iterator[Row]:
    """NDCG@10 of iALS, tuned on a validation split; the rest as shares of it, with no settings given."""
    for name in options.sets:
        for share in SHARES[name]:
            split = implicit_split(options.data, name, share)
            dataset, test = split.train, at_most(8000, split.known())
            peer = Contender("irspack", "ranking_peers:irspack_ials", _tuned_ials(split, options), "ranking")
            ials = ndcg_of(run(peer, arrays_of(dataset), options).outputs, dataset, test)
            snapshot = replace(split.snapshot, events=split.snapshot.events.take(~split.is_test))
            models = {
                "priora train": train(
                    snapshot, TrainingSpec(find("bpr"), split.rules), threads=options.threads
                ).model
            }
            for algorithm in "bpr", "warp", "sgd-mf", "popularity":
                models[algorithm] = fit(algorithm, dataset, threads=options.threads).model
            yield {
                "data": name if share == 1 else f"{name}, {share:.0%}",
                "per user": round(len(dataset) / len(dataset.users), 1),
                "iALS": ials,
                **{label: f"{headline(model, test).value / ials:.1%}" for label, model in models.items()},
            }


def _tuned_ials(split: Split, options: argparse.Namespace) -> dict[str, float]:
    """Climb over the weight, the penalty and the size. `wmf` has irspack's objective, and searches sooner."""
    validation = validation_of(split)
    held_out, first = (
        at_most(3000, validation.known()),
        candidate_configs(find("wmf"), validation.train, {})[0].model_dump(),
    )

    @cache
    def quality(weight: float, penalty: float, factors: int) -> float:
        settings = {"unobserved_weight": weight, "regularization": penalty, "factors": factors, "epochs": 10}
        return headline(fit("wmf", validation.train, settings, threads=options.threads).model, held_out).value

    best, last = (first["unobserved_weight"], first["regularization"], 64), None
    while best != last:
        weight, penalty, factors = last = best
        steps = [(1, 2), (1, 1 / 2), (4, 1 / 2), (1 / 4, 2), (4, 1 / 4), (1 / 4, 4)]
        nearby = [(weight * a, penalty * b, factors) for a, b in steps] + [
            (weight, penalty, size) for size in (16, 64)
        ]
        best = max([best, *nearby], key=lambda point: quality(*point))
    return dict(zip(("alpha0", "reg", "n_components"), best, strict=True), nu=1.0, train_epochs=16)


def ncf(options: argparse.Namespace) -> Iterator[Row]:
    """MovieLens 1M: each test item among its listed negatives, with ties against it."""
    dataset = implicit_split(options.data, "ml-1m-ncf").train
    test = pd.read_csv(options.data / "ml-1m-ncf" / "test.csv.gz", dtype=str)
    candidates = [dataset.items.rows(ids.split()) for ids in test.item_id + " " + test.negatives]
    for algorithm, settings in NCF_SETTINGS.items():
        model = fit(algorithm, dataset, settings, threads=options.threads).model
        users = model.users.factors[dataset.users.rows(test.user_id)]
        # The last row is for an unknown ID.
        items = Embeddings.stack([model.items.embeddings, model.fold_in_item()]).factors
        scores = (items[rows] @ user for user, rows in zip(users, candidates, strict=True))
        ranks = np.array([(own >= own[0]).sum() for own in scores])
        hits = ranks <= 10
        yield {"algorithm": algorithm, "HR@10": hits.mean(), "NDCG@10": np.mean(hits / np.log2(ranks + 1))}


def gowalla(options: argparse.Namespace) -> Iterator[Row]:
    """BPR for all users, with its defaults and with the draws chosen on a validation split."""
    split = implicit_split(options.data, "gowalla")
    validation = validation_of(split)

    def recall(split: Split, settings: dict[str, int], users: int) -> float:
        test = at_most(users, split.known())
        model = fit("bpr", split.train, settings, threads=options.threads).model
        user_embeddings, item_embeddings = test.embeddings(model)
        return Ranking(test, user_embeddings.factors, item_embeddings.factors, 20).metrics()["recall"].value

    tuned = max(
        ({"negative_draws": draws} for draws in (8, 16, 32)),
        key=lambda tried: recall(validation, tried, 5000),
    )
    for settings in {}, tuned:
        yield {
            "settings": settings or "defaults",
            "Recall@20": recall(split, settings, len(split.train.users) + 1),
        }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", choices=SHARES, default=list(SHARES))
    run_parts(arguments, defaults, ncf, gowalla)


if __name__ == "__main__":
    main()
