"""How well the lists predict what a person does next, in replays of real logs, and what the signals hold."""

import argparse
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import harness
from benchmarks.generated import LogGenerator
from benchmarks.parts import Row, run_parts
from priora.data.arrays import grouping_order
from priora.data.feedback import EventType, FeedbackRules
from priora.data.interactions import Snapshot
from priora.recommend.state.serving_model import ServingModel
from priora_trainer.algorithms import find
from priora_trainer.api import Recommender
from priora_trainer.evaluation.replay import Replay
from priora_trainer.evaluation.splitters import latest
from priora_trainer.frames import to_snapshot
from priora_trainer.training.pipeline import train
from priora_trainer.training.replay_comparison import MAX_MOMENTS, compare_by_replay
from priora_trainer.training.spec import TrainingSpec

LOGS = ["deskdrop", "retail+repeats", "retail", "ml-100k", "yoochoose+repeats", "beauty+last", "ml1m+last"]


def load(data: Path, name: str) -> Snapshot:
    """A log in the order of an import, with its event names if it has any."""
    frame = pd.read_csv(data / "replay" / f"{name}.csv.gz", dtype={"user_id": str, "item_id": str})
    frame = frame.sort_values("timestamp", kind="stable")
    snapshot = to_snapshot(frame, {}, {})
    events = snapshot.events
    if "event" in frame:
        index, names = pd.factorize(frame["event"])
        events = replace(events, event_index=index.astype(np.int32), event_names=list(names))
    return replace(snapshot, events=events.take(grouping_order(events.user_index)))


def untyped(snapshot: Snapshot) -> Snapshot:
    events = replace(snapshot.events, event_index=0 * snapshot.events.event_index, event_names=[""])
    return replace(snapshot, events=events)


def replayed(snapshot: Snapshot, flags: list[str], threads: int) -> Row:
    rules, size = FeedbackRules({"": EventType(repeatable="repeats" in flags)}), len(snapshot.events)
    held_out, moments = (1, size) if "last" in flags else (size - int(0.9 * size), MAX_MOMENTS)
    specs, is_test = (
        [TrainingSpec(find("bpr"), rules, ranker="auto")],
        latest(snapshot.events.timestamp, held_out),
    )
    [table] = compare_by_replay(snapshot, is_test, specs, max_moments=moments, threads=threads)["tables"]
    served = next(iter(table["metrics"].values()))
    return {
        "moments": table["moments"],
        **{name: card["ndcg"]["value"] for name, card in table["metrics"].items()},
        "±": (served["ndcg"]["upper"] - served["ndcg"]["lower"]) / 2,
        "calibration error": served.get("calibration_error", {}).get("value", ""),
    }


def replay(options: argparse.Namespace) -> Iterator[Row]:
    """NDCG@10 of a default training run and of the baselines"""
    for log in options.logs:
        name, *flags = log.split("+")
        yield {"log": log, **replayed(untyped(load(options.data, name)), flags, options.threads)}


def event_types(options: argparse.Namespace) -> Iterator[Row]:
    """the same on Deskdrop with its event names, to set beside its row without them"""
    yield {"log": "deskdrop", **replayed(load(options.data, "deskdrop"), [], options.threads)}


def recall(options: argparse.Namespace) -> Iterator[Row]:
    """the share of the whole catalogue's top 10 that 300 random users' lists hold"""
    for log in options.logs:
        name, *flags = log.split("+")
        snapshot, rules = (
            untyped(load(options.data, name)),
            FeedbackRules({"": EventType(repeatable="repeats" in flags)}),
        )
        result = train(snapshot, TrainingSpec(find("bpr"), rules, ranker="on"), threads=options.threads)
        model, found = Recommender(result.artifact(snapshot)), []
        for user_id in snapshot.users.take(np.random.default_rng(1).permutation(len(snapshot.users))[:300]):
            listed, whole = model.recommend(user_id), model.recommend(user_id, len(snapshot.items) // 10)[:10]
            found.append(len(set(listed) & set(whole)) / len(whole))
        yield {"log": log, "items": len(snapshot.items), "recall": float(np.mean(found))}


def memory(options: argparse.Namespace) -> Iterator[Row]:
    """megabytes of a worker as it follows 10 million generated interactions over 100,000 items"""
    generator, step = LogGenerator(10_000_000, users=500_000, items=100_000), 1_000_000
    first = to_snapshot(next(generator.batches(0, 200_000)), {}, {})
    spec = TrainingSpec(find("bpr"), FeedbackRules(), {"factors": 16, "epochs": 5}, ranker="on")
    model = ServingModel(train(first, spec, threads=options.threads).artifact(first), spec.rules)
    for number, batch in enumerate(generator.batches(step, 11 * step), 1):
        new = to_snapshot(batch, {}, {})
        changes = Replay(new, spec.rules, np.ones(step, bool)).changes(slice(None), lambda _: True)
        model.apply(changes)
        signals = model.signals.current()
        table, space = signals.neighbours.table, signals.taste.space
        rows_in_use = np.count_nonzero(table.rows.any(axis=1))
        arrays = *signals.trends.counts[:-1], *table[:5], space.new, space.lengths
        size = sum(array.nbytes for array in arrays) + rows_in_use * sum(part[0].nbytes for part in table[5:])
        whole = int(re.findall(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[0]) >> 10
        yield {"millions": number, "signals": size >> 20, "the whole process": whole}


if __name__ == "__main__":
    arguments = harness.parser(__doc__)
    arguments.add_argument("--logs", nargs="+", choices=LOGS, default=LOGS)
    run_parts(arguments, replay, event_types, recall, memory)
