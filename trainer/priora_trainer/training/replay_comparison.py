"""`priora evaluate --split replay`: train on a log's past, and ask for a list before each later action."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from priora.data.arrays import Mask
from priora.data.interactions import Snapshot
from priora.errors import InvalidInput
from priora.recommend.state.serving_model import ServingModel
from priora_trainer.evaluation.metrics import DEFAULT_K
from priora_trainer.evaluation.replay import Replay
from priora_trainer.evaluation.replayed_lists import BASELINES, FACTORS, NEXT, replay_lists
from priora_trainer.ranker.network import default_network
from priora_trainer.training.pipeline import train
from priora_trainer.training.second_stage import SecondStage, replay_report
from priora_trainer.training.spec import TrainingSpec
from priora_trainer.training.validation import OnProgress, ignore_progress, moment_progress, named_progress

MAX_MOMENTS = 3_000


def compare_by_replay(
    snapshot: Snapshot,
    is_test: Mask,
    specs: Sequence[TrainingSpec],
    *,
    k: int = DEFAULT_K,
    seed: int = 0,
    max_moments: int = MAX_MOMENTS,
    threads: int | None = None,
    on_progress: OnProgress = ignore_progress,
) -> dict[str, Any]:
    """As `compare`, where the test events are the log's latest and reach the model one after another."""
    replay = Replay(snapshot, specs[0].rules, is_test)
    if not (count := len(replay.moments.known)):
        raise InvalidInput(
            "nothing in the test part can be scored: nobody takes up an item that a list could hold"
        )
    chosen, past = np.sort(np.random.default_rng(seed).permutation(count)[:max_moments]), replay.past()
    cards, fits = {}, {}
    for spec in specs:
        name = spec.algorithm.name
        on_stage = named_progress(on_progress, name)
        trained = train(past, spec, threads=threads, on_progress=on_stage)
        fits[name] = trained.summary
        # The baselines read a ranker's signals, so a model that has none borrows one.
        unlearned = SecondStage(default_network(has_times=True))
        ranker = trained.ranker or unlearned.finished(past, spec.rules, trained.model, threads)
        assert ranker is not None
        model = ServingModel(replace(trained.artifact(past), ranker=ranker), spec.rules)
        model.items.enable_pruning()
        lists = replay_lists(model, replay, chosen, moment_progress(on_stage, "replaying"), k)
        report = replay_report(lists, ranker.calibration)
        if trained.ranker:
            cards[f"{name} + ranker"] = report["lists"][NEXT]
        cards[name] = report["lists"][FACTORS]
    cards |= {baseline: report["lists"][baseline] for baseline in BASELINES}
    sizes = {"interactions": int(np.diff(replay.moments.indptr)[chosen].sum()), "users": report["users"]}
    return {
        "k": k,
        "interactions": {"train": len(past.events), "test": len(replay.future)},
        "new_users": len(np.unique(snapshot.events.user_index)) - len(past.users),
        "new_items": len(np.unique(snapshot.events.item_index)) - len(past.items),
        "fits": fits,
        "tables": [
            {"target": "ranking", "group": "replay", "moments": len(chosen), **sizes, "metrics": cards}
        ],
    }
