"""BPMF's tag prior: new items and new users, against SMURFF's Macau, and what many tags cost."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from statistics import median
from time import perf_counter

import numpy as np

from benchmarks.datasets import LOADERS, Benchmark
from benchmarks.harness import parser, race
from benchmarks.parts import Row, run_parts
from benchmarks.ratings import EPOCHS, RULES, as_arrays, contenders, figures, held_out, rmse, untagged
from priora.data.arrays import Ints, Mask
from priora.data.interactions import Tags
from priora.scoring.factor_model import FactorModel
from priora_trainer.dataset import Dataset
from priora_trainer.training.fitting import fit

_WORDS, _WORDS_OF_AN_ITEM = 10_000, 20


def _a_fifth(index: Ints) -> Mask:
    """The events of a random fifth of the users or items."""
    return (np.random.default_rng(0).random(index.max() + 1) < 0.2)[index]


def accuracy(options: argparse.Namespace) -> Iterator[Row]:
    """A fifth of the items and a fifth of the users are wholly held out."""
    for name in options.sets:
        tagged = LOADERS[name](options.data)
        events = tagged.snapshot.events
        new_item, new_user = _a_fifth(events.item_index), _a_fifth(events.user_index)
        groups = {
            "established": tagged.is_test & ~new_item & ~new_user,
            "new items": new_item & ~new_user,
            "new users": new_user & ~new_item,
        }
        for tags, data in ("with", tagged), ("without", untagged(tagged)):
            dataset = Dataset.of(data.snapshot, RULES, "rating", without=data.is_test | new_item | new_user)
            for algorithm in "bpmf", "pmf":
                model = fit(algorithm, dataset, threads=options.threads).model
                for group, chosen in groups.items():
                    test = held_out(data.snapshot, events.take(chosen))
                    yield {
                        "data": name,
                        "algorithm": algorithm,
                        "tags": tags,
                        "of": group,
                        **figures(model, test),
                    }


def macau(options: argparse.Namespace) -> Iterator[Row]:
    """RMSE on a tenth of the ratings of wholly held-out items. SMURFF's time includes scoring those."""
    for name in options.sets:
        snapshot = LOADERS[name](options.data).snapshot
        new, tags = _a_fifth(snapshot.events.item_index), snapshot.item_tags
        test = snapshot.events.take(np.flatnonzero(new)[::10])
        features = np.zeros((len(snapshot.items), len(tags.names)))
        features[np.repeat(np.arange(len(features)), np.diff(tags.indptr)), tags.tag_index] = 1
        arrays = as_arrays(snapshot, snapshot.events.take(~new), test) | {"item_features": features}
        for library, result in race(contenders(32, EPOCHS, EPOCHS)[:2], arrays, options).items():
            error = rmse(result.outputs["predicted"], test)
            yield {
                "data": name,
                "library": library,
                "RMSE": error,
                "seconds": result.seconds,
                "peak MB": result.megabytes,
            }


def many_tags(options: argparse.Namespace) -> Iterator[Row]:
    """MovieLens 1M, whose items also get 20 words each that mean nothing, out of 10,000."""
    data = LOADERS["ml-1m"](options.data)
    snapshot, new = data.snapshot, _a_fifth(data.snapshot.events.item_index)
    words = np.random.default_rng(0).integers(_WORDS, size=(len(snapshot.items), _WORDS_OF_AN_ITEM))
    wordy = Tags.of([*snapshot.item_tags[item], *map(str, own)] for item, own in enumerate(words))
    versions = [untagged(data), data, Benchmark(replace(snapshot, item_tags=wordy), data.is_test)]
    datasets = [Dataset.of(version.snapshot, RULES, "rating", without=new) for version in versions]
    fit("bpmf", datasets[-1], {"epochs": 1})  # loads the compiled code

    def timed(dataset: Dataset) -> tuple[float, FactorModel]:
        start = perf_counter()
        model = fit("bpmf", dataset, threads=options.threads).model
        return perf_counter() - start, model

    rounds = [[timed(dataset) for dataset in datasets] for _ in range(options.repeats)]
    for version, *runs in zip(versions, *rounds, strict=True):
        times, (model, *_) = zip(*runs, strict=True)
        error = figures(model, held_out(version.snapshot, snapshot.events.take(new)))["RMSE"]
        yield {"item tags": len(model.items.prior.tags), "seconds": median(times), "RMSE, new items": error}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", choices=["ml-100k", "ml-1m"], default=["ml-100k", "ml-1m"])
    run_parts(arguments, accuracy, macau, many_tags)


if __name__ == "__main__":
    main()
