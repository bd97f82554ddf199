"""What a model has to beat: popularity for rankings, and user and item biases for ratings."""

from dataclasses import replace

import numpy as np

from priora.data.arrays import Floats, Ints
from priora.data.feedback import Target
from priora.data.vocabulary import Vocabulary
from priora.scoring.factor_model import FactorModel, Side
from priora_trainer.algorithms.popularity import popularity
from priora_trainer.dataset import Dataset

BASELINE: dict[Target, str] = {"ranking": "popularity", "rating": "biases"}

_SHRINKAGE = 5  # a bias starts as if it had this many ratings at the mean
_PASSES = 3


def baseline(dataset: Dataset, target: Target) -> FactorModel:
    return popularity(dataset) if target == "ranking" else _biases(dataset)


def _biases(dataset: Dataset) -> FactorModel:
    """The mean rating plus shrunken biases, as factors: a user is (bias, 1) and an item (1, mean + bias)."""
    cells = dataset.by_user
    mean = float(cells.values.mean(dtype=np.float64))
    ratings = replace(cells, values=cells.values - mean).to_scipy()
    rated = replace(cells, values=np.ones_like(cells.values)).to_scipy()
    user_counts, item_counts = cells.counts, cells.column_counts
    user_bias = np.zeros(len(dataset.users), np.float32)
    for _ in range(_PASSES):
        item_bias = ((ratings.sum(axis=0).A1 - user_bias @ rated) / (item_counts + _SHRINKAGE)).astype("f4")
        user_bias = ((ratings.sum(axis=1).A1 - rated @ item_bias) / (user_counts + _SHRINKAGE)).astype("f4")
    users = _side(dataset.users, user_counts, [0, 1], np.outer(user_bias, [1, 0]))
    items = _side(dataset.items, item_counts, [1, mean], np.outer(item_bias, [0, 1]))
    return FactorModel("rating", users, items)


def _side(ids: Vocabulary, counts: Ints, average: list[float], offsets: Floats) -> Side:
    base = np.array([average], np.float32)
    return Side.of(ids, (base + offsets).astype(np.float32), counts, base)
