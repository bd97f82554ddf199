"""Training and test sets made straight from matrices, for benchmarks and tests."""

from typing import Any

import numpy as np

from priora.data.interactions import Tags
from priora.data.vocabulary import Vocabulary
from priora_trainer.dataset import Dataset, Matrix
from priora_trainer.evaluation.held_out import HeldOut


def dataset_of(matrix: Any) -> Dataset:
    """Every row and column of a users × items matrix, empty or not, with its number as its ID."""
    users, items = (Vocabulary.of(map(str, range(size))) for size in matrix.shape)
    return Dataset(users, items, Matrix.of(matrix), Tags.none(len(users)), Tags.none(len(items)))


def held_out_of(train: Dataset, feedback: Any) -> HeldOut:
    """A ranking test set from a matrix with the rows and columns of `train`, for users with any cell."""
    cells = Matrix.of(feedback)
    everyone = HeldOut(
        "ranking", train.users, train.items, cells, train.by_user, train.user_tags, train.item_tags
    )
    return everyone.of_users(np.flatnonzero(cells.counts))
