"""BPR against implicit and Cornac, and WARP against LightFM, with 64 factors."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import Contender, parser, race
from benchmarks.parts import Row, run_parts
from benchmarks.plot import quality_against_time
from benchmarks.splits import arrays_of, at_most, implicit_split, ndcg_of

_BPR_EPOCHS, _WARP_EPOCHS, _WARP_DRAWS = 100, 10, 10
_TESTED_USERS = 4000
_OUR_EPOCHS = 2, 3, 4, 6, 10, 20, 40
_THEIR_EPOCHS = 5, 20, _BPR_EPOCHS


def _bpr_peers(epochs: int) -> list[Contender]:
    """implicit has its defaults. Cornac's own learning rate, 0.001, would barely move in 100 epochs."""
    implicit = {"factors": 64, "iterations": epochs}
    cornac = {"k": 64, "max_iter": epochs, "learning_rate": 0.05, "lambda_reg": 0.01}
    return [
        Contender("implicit", "ranking_peers:implicit_bpr", implicit, "ranking"),
        Contender("Cornac", "ranking_peers:cornac_bpr", cornac, "ranking"),
    ]


def _ours(algorithm: str, **settings: float) -> Contender:
    return Contender("Priora", "ours:fit", {"algorithm": algorithm, **settings})


def _compare(contenders: list[Contender], epochs: list[int], options: argparse.Namespace) -> Iterator[Row]:
    for name in options.sets:
        split = implicit_split(options.data, name)
        test, results = (
            at_most(_TESTED_USERS, split.known()),
            race(contenders, arrays_of(split.train), options),
        )
        for (library, result), passes in zip(results.items(), epochs, strict=True):
            yield {
                "data": name,
                "library": library,
                "seconds": result.seconds,
                "million updates/s": passes * len(split.train) / result.seconds / 1e6,
                "times Priora's": result.seconds / results["Priora"].seconds,
                "NDCG@10": ndcg_of(result.outputs, split.train, test),
                "peak MB": result.megabytes,
            }


def bpr(options: argparse.Namespace) -> Iterator[Row]:
    """100 epochs, with one uniform negative for each positive."""
    ours = _ours("bpr", epochs=_BPR_EPOCHS, negative_draws=1)
    return _compare([ours, *_bpr_peers(_BPR_EPOCHS)], [_BPR_EPOCHS] * 3, options)


def warp(options: argparse.Namespace) -> Iterator[Row]:
    """Up to 10 draws for each positive. Priora takes 20 epochs to match LightFM's NDCG after 10."""
    settings = {"no_components": 64, "epochs": _WARP_EPOCHS, "max_sampled": _WARP_DRAWS}
    lightfm = Contender("LightFM", "ranking_peers:lightfm_warp", settings, "lightfm")
    ours = _ours("warp", epochs=2 * _WARP_EPOCHS, negative_draws=_WARP_DRAWS)
    return _compare([ours, lightfm], [2 * _WARP_EPOCHS, _WARP_EPOCHS], options)


def sooner(options: argparse.Namespace) -> Iterator[Row]:
    """How soon BPR with its defaults reaches each peer's best NDCG@10."""
    contenders = [_ours("bpr", epochs=epochs) for epochs in _OUR_EPOCHS]
    contenders += [peer for epochs in _THEIR_EPOCHS for peer in _bpr_peers(epochs)]
    for name in options.sets:
        split = implicit_split(options.data, name)
        test, curves = at_most(_TESTED_USERS, split.known()), {each.name: [] for each in contenders}
        points = [replace(contender, name=str(number)) for number, contender in enumerate(contenders)]
        results = race(points, arrays_of(split.train), options).values()
        for contender, result in zip(contenders, results, strict=True):
            curves[contender.name].append((result.seconds, ndcg_of(result.outputs, split.train, test)))
        if options.plots:
            (options.plots / f"bpr-{name}.svg").write_text(
                quality_against_time(f"BPR on {name}", curves), "utf-8"
            )
        for library, curve in curves.items():
            seconds, best = max(curve, key=lambda point: point[1])
            ours = min((time for time, quality in curves["Priora"] if quality >= best), default=float("inf"))
            row: Row = {"data": name, "library": library, "best NDCG@10": best, "seconds": seconds}
            yield row | {"Priora's seconds": ours, "times sooner": seconds / ours}


def main() -> None:
    arguments, sets = parser(__doc__), ["ml-1m", "gowalla"]
    arguments.add_argument("--sets", nargs="+", choices=sets, default=sets)
    arguments.add_argument("--plots", type=Path, help="a folder for plots of quality against time")
    run_parts(arguments, bpr, warp, sooner)


if __name__ == "__main__":
    main()
