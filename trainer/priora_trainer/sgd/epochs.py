"""The descent itself. Three things let one setting suit sparse and dense data alike:

- A row that is updated often takes smaller steps, much as under AdaGrad, but known from the counts.
- A row with few interactions is penalised more for each of them.
- The model is a running average of the epochs' factors. That removes the noise of the steps, as a falling
  learning rate would, but at every epoch and not only at the last.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from pydantic import Field

from priora.data.arrays import Floats, Ints
from priora.scoring.factor_model import FactorModel, Side
from priora_trainer.contract import Config, Epoch, Range, Run
from priora_trainer.dataset import Dataset
from priora_trainer.kernels.sgd import ITEM_BIAS, USER_BIAS, blend
from priora_trainer.kernels.vectors import LANES, aligned_zeros, padded
from priora_trainer.sgd.learning_rates import ITEMS, USERS, natural_rate, positive_weights
from priora_trainer.sgd.rounds import Rounds
from priora_trainer.sgd.sides import model_of

_FIRST_LENGTH = 0.02  # of a row: small, so that what the data does not pull on stays near nothing
_FORGETTING = 5  # the average rests mostly on the last fifth of the epochs


class DescentConfig(Config):
    """Each algorithm's `adapt` replaces the rate, the penalty, the draws and the weight of popularity."""

    epochs: int = Field(40, ge=1)
    factors: int = Field(64, ge=1, le=1024)
    learning_rate: float = Field(0.05, gt=0)
    regularization: float = Field(0.02, ge=0)
    user_regularization: float | None = Field(None, ge=0)  # None is `regularization`
    item_regularization: float | None = Field(None, ge=0)
    negative_draws: int = Field(4, ge=1, le=1000)
    popularity_weight: float = Field(0.0, ge=0)

    def penalty(self, own: float | None) -> float:
        return self.regularization if own is None else own


SEARCH = {
    "learning_rate": Range(0.01, 0.5),
    "regularization": Range(0.005, 0.15),
    "negative_draws": Range(1, 32),
    "popularity_weight": Range(0.02, 0.8),
}
WARM_SHARE = 0.1


def descend(
    dataset: Dataset, config: DescentConfig, run: Run, steps: Callable[..., float], biased: bool = False
) -> Iterator[Epoch]:
    """`steps` is one of the kernels in `kernels.descent`."""
    matrix, random = dataset.by_user, np.random.default_rng(config.seed)
    item_counts, width = matrix.column_counts, config.factors + 2 * biased
    users, items = _first_rows(len(matrix), width, random), _first_rows(matrix.columns, width, random)
    if biased:
        users[:, USER_BIAS] = -np.log(config.negative_draws)  # the log-odds of a positive
        users[:, ITEM_BIAS] = items[:, USER_BIAS] = 1
    if run.start:
        _resume(users[:, :width], run.start.model.users, run.start.user_rows)
        _resume(items[:, :width], run.start.model.items, run.start.item_rows)

    haste = config.learning_rate / natural_rate(dataset)
    user_paces = USERS.paces(matrix.counts, haste, config.penalty(config.user_regularization))
    item_paces = ITEMS.paces(item_counts, haste, config.penalty(config.item_regularization))
    learn = partial(steps, users, items, user_paces, item_paces, (0,) * (padded(width) // LANES))
    weights, usual_value = positive_weights(matrix.values)
    rounds = Rounds(matrix, weights, config.negative_draws, run.workers)

    # Hard negatives are mostly popular items, which training so comes to underrate. A last column, which is
    # not trained, gives them their due.
    popularity = config.popularity_weight * (np.log1p(item_counts) - np.log1p(item_counts).mean())
    user_average = np.column_stack([users[:, :width], np.ones(len(users), np.float32)])
    item_average = np.column_stack([items[:, :width], popularity.astype(np.float32)])

    def average(epoch: int) -> None:
        share = np.float32(_FORGETTING / (_FORGETTING + epoch))
        run.workers.map(lambda side: blend(*side, share), [(user_average, users), (item_average, items)])

    def model(is_last: bool) -> FactorModel:
        user_rows, item_rows = (np.array(side, copy=not is_last) for side in (user_average, item_average))
        return model_of(dataset, user_rows, item_rows, item_counts, usual_value)

    for epoch in range(config.epochs):
        error = rounds.visit(learn, random) / len(dataset)
        # A live model is already an average of many epochs.
        average(epoch + 2 * _FORGETTING if run.start else epoch)
        yield Epoch({"error": error}, partial(model, is_last=epoch + 1 == config.epochs))


def _first_rows(count: int, width: int, random: np.random.Generator) -> Floats:
    rows = aligned_zeros(count, padded(width))
    random.random(dtype=np.float32, out=rows)
    rows -= 0.5
    rows *= _FIRST_LENGTH * (12 / width) ** 0.5
    rows[:, width:] = 0
    return rows


def _resume(rows: Floats, live: Side, index: Ints) -> None:
    rows[index >= 0] = live.factors[index[index >= 0], :-1]
