"""Popularity: one order for everyone, and the figure that a personal ranking has to beat.

An item's score is the logarithm of its audience, so that a difference of scores is a log-odds.
"""

from collections.abc import Iterator

import numpy as np

from priora.scoring.factor_model import FactorModel, Side
from priora.scoring.fold_in.least_squares import confidences
from priora_trainer.contract import Algorithm, Config, Epoch, Run
from priora_trainer.dataset import Dataset


def popularity(dataset: Dataset) -> FactorModel:
    """A model of one factor, which is 1 for every user, known or not, and the score for an item."""
    cells = dataset.by_user
    # Weight counts for less and less, so that one user's repeats cannot make an item popular.
    audience = np.zeros(cells.columns, np.float32)
    np.add.at(audience, cells.indices, confidences(cells.values))
    users = Side.of(dataset.users, np.ones((len(cells), 1), np.float32), cells.counts, mean=1)
    items = Side.of(dataset.items, np.log1p(audience)[:, None], cells.column_counts)
    return FactorModel("ranking", users, items)


def _epochs(dataset: Dataset, config: Config, run: Run) -> Iterator[Epoch]:
    for _ in range(config.epochs):
        yield Epoch({}, lambda: popularity(dataset))


ALGORITHM = Algorithm(
    "popularity", "ranking", "nothing personal: it ranks items by their audience", Config, _epochs
)
