"""Ranking models on users and items that they know only by their tags."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from statistics import mean, median
from time import perf_counter

import numpy as np
from scipy import sparse

from benchmarks.harness import Contender, parser, run
from benchmarks.parts import Row, run_parts
from benchmarks.splits import arrays_of, at_most, implicit_split, ndcg_of
from priora.data.arrays import Floats
from priora.data.interactions import Tags
from priora.scoring.factor_model import FactorModel
from priora_trainer.evaluation.held_out import HeldOut
from priora_trainer.evaluation.scorecard import headline
from priora_trainer.evaluation.split import Split
from priora_trainer.training.fitting import fit

ALGORITHMS = "bpr", "warp", "sgd-mf", "wmf", "svd"
LIGHTFM_GRID = [
    {"no_components": size, "epochs": epochs, "item_alpha": penalty, "user_alpha": penalty}
    for size, (epochs, penalty) in product((16, 64), ((3, 0), (12, 0), (12, 1e-5)))
]
_TAGS, _TAGS_OF_AN_ITEM = 10_000, 20


def new_items(options: argparse.Namespace) -> Iterator[Row]:
    """NDCG@10 among a fifth of the items, wholly held out; the mean over `--repeats` different fifths."""
    for name in options.sets:
        splits = _fifths(implicit_split(options.data, name), "item_index", options.repeats)
        first = splits[0]
        trained_on = replace(first.snapshot, events=first.snapshot.events.take(~first.is_test))
        validation = _fifths(replace(first, snapshot=trained_on), "item_index", 5)[-1]
        tuned = max(LIGHTFM_GRID, key=lambda settings: _lightfm(validation, settings, options))
        row: Row = {"data": name, "tag cosine": mean(map(_tag_cosine, splits))}
        row["LightFM"] = mean(_lightfm(split, tuned, options) for split in splits)
        yield row | _ours(splits, ALGORITHMS, _new_items, options)


def new_users(options: argparse.Namespace) -> Iterator[Row]:
    """NDCG@10 of a fifth of the users, wholly held out; the mean over `--repeats` different fifths."""
    for name in "ml-100k", "ml-1m":
        splits = _fifths(implicit_split(options.data, name), "user_index", options.repeats)
        yield {"data": name} | _ours(splits, ("popularity", *ALGORITHMS), Split.new_users, options)


def many_tags(options: argparse.Namespace) -> Iterator[Row]:
    """MovieLens 1M without tags, and with its own and 20 meaningless ones an item, out of 10,000."""
    split = implicit_split(options.data, "ml-1m")
    dataset, test = split.train, split.known()
    words = np.random.default_rng(0).integers(_TAGS, size=(len(dataset.items), _TAGS_OF_AN_ITEM))
    versions = {
        "none": replace(dataset, user_tags=Tags.none(len(dataset.users)), item_tags=Tags.none(len(words))),
        "many": replace(
            dataset,
            item_tags=Tags.of([*dataset.item_tags[item], *map(str, own)] for item, own in enumerate(words)),
        ),
    }
    for algorithm in ALGORITHMS:
        fit(algorithm, dataset, {"epochs": 1})  # loads the compiled code
        times: dict[str, list[float]] = {tags: [] for tags in versions}
        models: dict[str, FactorModel] = {}
        for _, (tags, version) in product(range(options.repeats), versions.items()):
            start = perf_counter()
            models[tags] = fit(algorithm, version, threads=options.threads).model
            times[tags].append(perf_counter() - start)
        yield {
            "algorithm": algorithm,
            "seconds without": median(times["none"]),
            "times that with": median(times["many"]) / median(times["none"]),
            "established NDCG@10 without": headline(models["none"], test).value,
            "with": headline(models["many"], test).value,
        }


def _fifths(split: Split, column: str, count: int) -> list[Split]:
    index = getattr(split.snapshot.events, column)
    fifth = (5 * np.random.default_rng(0).random(index.max() + 1)).astype(int)[index]
    return [replace(split, is_test=fifth == number) for number in range(min(count, 5))]


def _new_items(split: Split) -> HeldOut:
    return at_most(3000, split.new_items())


def _ours(
    splits: list[Split],
    algorithms: tuple[str, ...],
    test: Callable[[Split], HeldOut],
    options: argparse.Namespace,
) -> Row:
    def quality(algorithm: str, split: Split) -> float:
        return headline(fit(algorithm, split.train, threads=options.threads).model, test(split)).value

    return {algorithm: mean(quality(algorithm, split) for split in splits) for algorithm in algorithms}


def _features(tags: Tags) -> Floats:
    """Rows × tags, each row of length 1."""
    shape = len(tags.indptr) - 1, len(tags.names)
    flags = sparse.csr_matrix(
        (np.ones(len(tags.tag_index), np.float32), tags.tag_index, tags.indptr), shape
    ).toarray()
    return flags / np.sqrt(np.maximum(flags.sum(axis=1, keepdims=True), 1))


def _tag_cosine(split: Split) -> float:
    test, profiles = (
        _new_items(split),
        split.train.by_user.to_scipy().sign() @ _features(split.train.item_tags),
    )
    return ndcg_of({"users": profiles, "items": _features(test.item_tags)}, split.train, test)


def _lightfm(split: Split, settings: dict[str, float], options: argparse.Namespace) -> float:
    """WARP on the tags alone, which is how LightFM is meant to score new items."""
    dataset, test = split.train, _new_items(split)
    arrays = arrays_of(dataset) | {
        "item_features": np.vstack([_features(dataset.item_tags), _features(test.item_tags)])
    }
    outputs = run(
        Contender("LightFM", "ranking_peers:lightfm_warp", settings, "lightfm"), arrays, options
    ).outputs
    return ndcg_of(
        {"users": outputs["users"], "items": outputs["items"][len(dataset.items) :]}, dataset, test
    )


def main() -> None:
    arguments, sets = parser(__doc__), ["ml-100k", "ml-1m", "online-retail"]
    arguments.add_argument("--sets", nargs="+", choices=sets, default=sets)
    run_parts(arguments, new_items, new_users, many_tags)


if __name__ == "__main__":
    main()
