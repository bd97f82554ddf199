"""Popularity: one order for everyone, and the figure that a personal ranking has to beat.

An item's score is the logarithm of its audience, so that a difference of scores is a log-odds.
"""

from collections.abc import Iterator

import numpy as np

from priora.scoring.embeddings import Embeddings
from priora.scoring.factor_model import FactorModel, Side
from priora.scoring.fold_in.least_squares import confidences
from priora.scoring.prior import Prior
from priora_trainer.contract import Algorithm, Config, Epoch, Run
from priora_trainer.dataset import Dataset


def popularity(dataset: Dataset) -> FactorModel:
    cells = dataset.by_user
    # Weight counts for less and less, so that one user's repeats cannot make an item popular.
    audience = np.zeros(cells.columns, np.float32)
    np.add.at(audience, cells.indices, confidences(cells.values))
    users = Embeddings(np.ones((len(cells), 1), np.float32))
    items = Embeddings(np.log1p(audience)[:, None])
    anyone, unheard_of = (Prior.untagged(Embeddings(np.full((1, 1), value, np.float32))) for value in (1, 0))
    return FactorModel(
        "ranking",
        Side(dataset.users, users, cells.counts, anyone, None),
        Side(dataset.items, items, cells.column_counts, unheard_of, None),
    )


def _epochs(dataset: Dataset, config: Config, run: Run) -> Iterator[Epoch]:
    for _ in range(config.epochs):
        yield Epoch({}, lambda: popularity(dataset))


ALGORITHM = Algorithm(
    "popularity", "ranking", "nothing personal: it ranks items by their audience", Config, _epochs
)
