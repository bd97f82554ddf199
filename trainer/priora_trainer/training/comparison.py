"""Algorithms side by side on one test set. Each is trained as `priora train` would, without the test set."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from priora.data.arrays import Mask
from priora.data.feedback import FeedbackRules
from priora.data.interactions import Snapshot
from priora.errors import InvalidInput
from priora.scoring.factor_model import FactorModel
from priora_trainer.algorithms import find
from priora_trainer.dataset import Dataset
from priora_trainer.evaluation.baseline import BASELINE, baseline
from priora_trainer.evaluation.calibration import calibrated, reliability
from priora_trainer.evaluation.metrics import DEFAULT_K
from priora_trainer.evaluation.scorecard import scorecard
from priora_trainer.evaluation.split import Split
from priora_trainer.training.pipeline import train
from priora_trainer.training.spec import TrainingSpec
from priora_trainer.training.validation import OnProgress, ignore_progress, named_progress, validation_split

_MAX_USERS = 50_000


def compare(
    snapshot: Snapshot,
    is_test: Mask,
    specs: Sequence[TrainingSpec],
    *,
    k: int = DEFAULT_K,
    threads: int | None = None,
    on_progress: OnProgress = ignore_progress,
) -> dict[str, Any]:
    """Train each spec without the test events and score it on them, as JSON. The specs share their rules."""
    if not is_test.any():
        raise InvalidInput("the split leaves nothing to test on: users have too few interactions")
    rules = specs[0].rules
    by_name = {spec.algorithm.name: spec for spec in specs}
    by_name.setdefault(BASELINE["ranking"], TrainingSpec(find(BASELINE["ranking"]), rules))
    known = replace(snapshot, events=snapshot.events.take(~is_test), arrival=None)
    models, fits = {}, {}
    for name, spec in by_name.items():
        trained = train(known, spec, threads=threads, on_progress=named_progress(on_progress, name))
        models[name] = trained.model
        fits[name] = trained.summary

    tables: list[dict[str, Any]] = []
    if rating_models := {name: model for name, model in models.items() if model.target == "rating"}:
        rating_models[BASELINE["rating"]] = calibrated_baseline(known, rules)
        tables += _tables(Split(snapshot, rules, "rating", is_test), rating_models, k, threads)
    split = Split(snapshot, rules, "ranking", is_test)
    tables += _tables(split, models, k, threads)
    if not tables:
        raise InvalidInput(
            "nothing in the test part can be scored: each pair of user and item in it is also in the "
            "training part with an event that is not repeatable, or has both a new user and a new item"
        )
    sizes = {"train": len(known.events), "test": int(is_test.sum())}
    return {"k": k, "interactions": sizes, **split.cold_start_counts(), "fits": fits, "tables": tables}


def _tables(
    split: Split, models: Mapping[str, FactorModel], k: int, threads: int | None
) -> Iterator[dict[str, Any]]:
    """The models' scorecards on each group of the test part that is not empty."""
    groups = {
        "known": split.known(),
        "repeats": split.repeats(),
        "new_users": split.new_users(),
        "new_items": split.new_items(),
    }
    for group, held_out in groups.items():
        if not len(held_out):
            continue
        if len(held_out.users) > _MAX_USERS:
            sample = np.random.default_rng(0).permutation(len(held_out.users))[:_MAX_USERS]
            held_out = held_out.of_users(sample)
        cards = {}
        for name, model in models.items():
            # A rating model's probabilities answer another question than which item a user chooses.
            has_pairs = model.target == split.target
            if split.target == "ranking" and group == "new_users" and not len(model.users.prior.tags):
                model = models[BASELINE["ranking"]]  # what the service falls back on
            pairs = reliability(model, held_out) if has_pairs else None
            cards[name] = scorecard(model, held_out, pairs, k, threads)
        sizes = {"interactions": len(held_out), "users": len(held_out.users)}
        yield {"target": split.target, "group": group, **sizes, "metrics": cards}


def calibrated_baseline(snapshot: Snapshot, rules: FeedbackRules) -> FactorModel:
    """The bias baseline for ratings, calibrated on a validation split as a trained model would be."""
    model = baseline(Dataset.of(snapshot, rules, "rating"), "rating")
    split = validation_split(snapshot, rules, "rating")
    if not (held_out := split.known()).is_enough:
        return model
    return replace(model, calibration=calibrated(baseline(split.train, "rating"), held_out).calibration)
