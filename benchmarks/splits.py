"""The public data sets as implicit feedback, and other libraries' factors scored on them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.datasets import LOADERS
from priora.data.arrays import Floats
from priora.data.feedback import FeedbackRules
from priora_trainer.dataset import Dataset
from priora_trainer.evaluation.held_out import HeldOut
from priora_trainer.evaluation.ranking import Ranking
from priora_trainer.evaluation.split import Split
from priora_trainer.evaluation.splitters import hold_out


def implicit_split(data: Path, name: str, share: float = 1.0) -> Split:
    """The set's own test part, and a random share of its training part."""
    whole = LOADERS[name](data)
    kept = whole.is_test | (np.random.default_rng(1).random(len(whole.is_test)) < share)
    snapshot = replace(whole.snapshot, events=whole.snapshot.events.take(kept))
    return Split(snapshot, FeedbackRules(), "ranking", whole.is_test[kept])


def validation_of(split: Split) -> Split:
    """A split of the training part, with a random tenth held out."""
    snapshot = replace(split.snapshot, events=split.snapshot.events.take(~split.is_test))
    return replace(split, snapshot=snapshot, is_test=hold_out(snapshot.events, "random")[0])


def at_most(users: int, test: HeldOut) -> HeldOut:
    """The test set of an evenly spaced sample of at most so many users."""
    return test.of_users(np.arange(0, len(test.users), 1 + len(test.users) // users))


def arrays_of(dataset: Dataset) -> dict[str, Any]:
    """What a ranking contender is given."""
    return vars(dataset.by_user)


def ndcg_of(outputs: Mapping[str, Floats], train: Dataset, test: HeldOut) -> float:
    """A contender's NDCG@10. Its `users` are those of `train`, and its `items` those of `test`."""
    users = outputs["users"][train.users.rows(test.users)]
    return Ranking(test, users, outputs["items"]).metrics()["ndcg"].value
