"""The descent itself. Three things make one setting suit sparse and dense data alike:

- A row that is updated often takes smaller steps, much as under AdaGrad, but known from the counts.
- A row with few interactions is penalised more for each of them.
- The model is a running average of the epochs' factors. That removes the noise of the steps, as a falling
  learning rate would, but at every epoch and not only at the last.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from pydantic import Field

from priora.model.arrays import Floats, Ints
from priora.model.factor_model import FactorModel
from priora.model.fold_in.least_squares import confidences
from priora_trainer.algorithms.algorithm import Config, Epoch, Range, Run
from priora_trainer.dataset import Dataset, Matrix
from priora_trainer.descent.rounds import Rounds
from priora_trainer.descent.sides import model_of
from priora_trainer.kernels.descent import ITEM_BIAS, USER_BIAS, blend
from priora_trainer.kernels.sampling import UNIT_WEIGHT
from priora_trainer.kernels.vectors import LANES, aligned_zeros, padded

WARM_SHARE = 0.1
SEARCH = {
    "learning_rate": Range(0.01, 0.5),
    "regularization": Range(0.002, 0.1),
    "popularity_weight": (0.0, 0.1, 0.2, 0.4, 0.8),
}

_FIRST_LENGTH = 0.02  # of a row. What the data does not pull on stays near nothing
_LATEST_SHARE = 5  # the average rests mostly on the last fifth of the epochs
_SAMPLED_VALUES = 20_000
_CELLS_AT_ONCE = 1 << 22


class DescentConfig(Config):
    epochs: int = Field(40, ge=1)
    factors: int = Field(64, ge=1, le=1024)
    learning_rate: float = Field(0.05, gt=0)
    regularization: float = Field(0.02, ge=0)
    user_regularization: float | None = Field(None, ge=0)  # None is `regularization`
    item_regularization: float | None = Field(None, ge=0)
    negative_draws: int = Field(4, ge=1, le=1000)
    popularity_weight: float = 0.0


@dataclass(frozen=True)
class _Habits:
    """How the step and the penalty of a row depend on the number of times an epoch updates it."""

    rate_of_one: float
    slowing: float
    extra_penalties: float

    def rate(self, updates: Floats | float) -> Floats:
        return np.asarray(self.rate_of_one * updates**-self.slowing)

    def paces(self, updates: Floats, rate: float, penalty: float) -> Floats:
        columns = rate * self.rate(updates), penalty * (1 + self.extra_penalties / updates)
        return np.column_stack(columns).astype(np.float32)


_USERS = _Habits(rate_of_one=0.7, slowing=0.5, extra_penalties=30)
_ITEMS = _Habits(rate_of_one=3.0, slowing=0.75, extra_penalties=10)


def natural_rate(dataset: Dataset) -> float:
    """The step that suits an average user and an average item, to two figures."""
    # An item is updated as a negative as often, on average, as it is as a positive.
    user, item = (
        _USERS.rate(len(dataset) / len(dataset.users)),
        _ITEMS.rate(2 * len(dataset) / len(dataset.items)),
    )
    return float(f"{np.sqrt(user * item):.2g}")


def descend(
    dataset: Dataset, config: DescentConfig, run: Run, steps: Callable[..., float], biased: bool = False
) -> Iterator[Epoch]:
    """`steps` is one of the kernels in `kernels.descent`."""
    matrix, random = dataset.by_user, np.random.default_rng(config.seed)
    sample = matrix.values[:: 1 + len(dataset) // _SAMPLED_VALUES]
    usual_value = float(np.median(sample))
    item_counts, weights = _tally(matrix, usual_value, confidences(sample / usual_value).mean())
    width = config.factors + 2 * biased
    users, items = _first_rows(len(matrix), width, random), _first_rows(matrix.columns, width, random)
    if biased:
        users[:, USER_BIAS], users[:, ITEM_BIAS], items[:, USER_BIAS] = -np.log(config.negative_draws), 1, 1
    if start := run.start:
        for rows, side, index in (
            (users, start.model.users, start.user_rows),
            (items, start.model.items, start.item_rows),
        ):
            rows[index >= 0, :width] = side.rows.factors[index[index >= 0], :width]

    rate = config.learning_rate / natural_rate(dataset)
    user_penalty, item_penalty = (
        config.regularization if own is None else own
        for own in (config.user_regularization, config.item_regularization)
    )
    user_paces = _USERS.paces(np.maximum(matrix.counts, 1.0), rate, user_penalty)
    item_paces = _ITEMS.paces(item_counts + item_counts.mean(), rate, item_penalty)
    learn = partial(steps, users, items, user_paces, item_paces, (0,) * (padded(width) // LANES))
    rounds = Rounds(matrix, weights, config.negative_draws, run.workers)

    # Hard negatives are mostly popular items, which training therefore underrates. The last column makes up for it.
    popularity = np.log1p(item_counts) - np.log1p(item_counts).mean()
    averages = (
        np.column_stack([users[:, :width], np.ones(len(users), np.float32)]),
        np.column_stack([items[:, :width], (config.popularity_weight * popularity).astype(np.float32)]),
    )

    def model(last: bool) -> FactorModel:
        user_factors, item_factors = averages if last else (average.copy() for average in averages)
        return model_of(dataset, user_factors, item_factors, item_counts, usual_value)

    head_start = 2 * _LATEST_SHARE if run.start else 0
    for epoch in range(config.epochs):
        error = rounds.visit(learn, random) / len(dataset)
        share = np.float32(_LATEST_SHARE / (_LATEST_SHARE + head_start + epoch))
        run.workers.map(
            lambda pair, share=share: blend(*pair, share), zip(averages, (users, items), strict=True)
        )
        yield Epoch({"error": error}, partial(model, last=epoch + 1 == config.epochs))


def _tally(matrix: Matrix, usual_value: float, mean_confidence: float) -> tuple[Ints, Ints]:
    """Each item's count, and each positive's weight: damped, about 1 on average, and packed in a byte."""
    counts, weights = np.zeros(matrix.columns, np.int64), np.empty(len(matrix.values), np.uint8)
    for first in range(0, len(weights), _CELLS_AT_ONCE):
        cells = slice(first, first + _CELLS_AT_ONCE)
        counts += np.bincount(matrix.indices[cells], minlength=matrix.columns)
        damped = confidences(matrix.values[cells] / usual_value) / mean_confidence
        weights[cells] = np.clip(np.rint(UNIT_WEIGHT * damped), 1, 255)
    return counts, weights


def _first_rows(count: int, width: int, random: np.random.Generator) -> Floats:
    rows = aligned_zeros(count, padded(width))
    random.random(dtype=np.float32, out=rows)
    rows -= 0.5
    rows *= _FIRST_LENGTH * (12 / width) ** 0.5
    rows[:, width:] = 0
    return rows
