"""Feedback that was hidden from a fit, ready for any model to be tested on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from priora.data.arrays import Floats, Ints, Target
from priora.data.interactions import Tags
from priora.data.vocabulary import Vocabulary
from priora.scoring import prediction
from priora.scoring.embeddings import Embeddings
from priora.scoring.factor_model import FactorModel, Side
from priora_trainer.dataset import Dataset, Matrix
from priora_trainer.evaluation.measure import Measure
from priora_trainer.evaluation.metrics import ranking_metrics, rating_metrics
from priora_trainer.execution.threads import Workers

HEADLINE: dict[Target, str] = {"ranking": "ndcg", "rating": "rmse"}
"""The figure by which epochs, settings and versions are chosen."""

_CELLS_PER_BLOCK = 2048
_FEWEST_CELLS = 50
_FEWEST_USERS = 15


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Models are matched to it by ID. A user or an item that a model lacks is placed from its tags."""

    target: Target
    users: Vocabulary  # each has a hidden cell
    items: Vocabulary  # all that compete for a place on a list
    hidden: Matrix
    seen: Matrix  # what else these users have had, which is left off their lists
    user_tags: Tags
    item_tags: Tags

    @classmethod
    def beside(cls, train: Dataset, hidden: Any, target: Target, every: int = 1) -> "HeldOut":
        """From a sparse matrix with the rows and columns of `train`, for every so many of its users."""
        matrix = Matrix.of(hidden)
        everyone = cls(
            target, train.users, train.items, matrix, train.by_user, train.user_tags, train.item_tags
        )
        return everyone.of_users(np.flatnonzero(matrix.counts)[::every])

    def of_users(self, users: Ints) -> "HeldOut":
        return replace(
            self,
            users=self.users.take(users),
            hidden=self.hidden.take(users),
            seen=self.seen.take(users),
            user_tags=self.user_tags.take(users),
        )

    def __len__(self) -> int:
        return len(self.hidden.indices)

    @property
    def is_enough(self) -> bool:
        """Whether it can tell one model from another at all."""
        return len(self) >= _FEWEST_CELLS and len(self.users) >= _FEWEST_USERS

    def rows(self, model: FactorModel, draws: bool = True) -> tuple[Embeddings, Embeddings]:
        """These users and items in the model's space."""
        return (
            _locate(self.users, self.user_tags, model.users, model.fold_in_user, draws),
            _locate(self.items, self.item_tags, model.items, model.fold_in_item, draws),
        )

    def headline(self, model: FactorModel, workers: Workers | None = None) -> Measure:
        users, items = self.rows(model, draws=False)
        if self.target == "ranking":
            ranked = ranking_metrics(users.factors, items.factors, self.hidden, self.seen, workers=workers)
            return ranked.measures["ndcg"]
        user_index = self.hidden.row_index
        predicted = in_blocks(prediction.scores, (users, user_index), (items, self.hidden.indices))
        return rating_metrics(predicted, self.hidden.values, user_index)["rmse"]


def in_blocks(compute: Callable[..., Any], *columns: tuple[Embeddings, Ints]) -> Floats:
    """`compute` on the chosen rows of each column, a few at a time, since posterior draws are large."""
    blocks = (slice(at, at + _CELLS_PER_BLOCK) for at in range(0, len(columns[0][1]), _CELLS_PER_BLOCK))
    return np.concatenate(
        [compute(*(rows.take(index[block]) for rows, index in columns)) for block in blocks]
    )


def _locate(
    ids: Vocabulary, tags: Tags, side: Side, place: Callable[[None, Iterable[str]], Embeddings], draws: bool
) -> Embeddings:
    trained = side.embeddings if draws else Embeddings(side.factors)
    if ids is side.ids:
        return trained
    index = side.ids.rows(ids)
    located = trained.take(np.maximum(index, 0))
    from_tags = cache(place)
    for row in np.flatnonzero(index < 0).tolist():
        placed = from_tags(None, tuple(tags[row]))
        located.factors[row] = placed.factors[0]
        if located.draws is not None and placed.draws is not None:
            located.draws[row] = placed.draws[0]
    return located
