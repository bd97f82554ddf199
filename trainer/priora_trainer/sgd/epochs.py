"""The epochs of stochastic gradient descent. Three things let one setting suit sparse and dense data alike:

- An embedding that is updated often takes smaller steps, much as under AdaGrad, but known from the counts.
- A user or item with few interactions is penalised more for each of them.
- The model is a running average of the epochs' factors. That removes the noise of the steps, as a falling
  learning rate would, but at every epoch and not only at the last.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from pydantic import Field

from priora.data.arrays import Floats, Ints
from priora.errors import TrainingFailed
from priora.jit.vectors import LANES
from priora.scoring.factor_model import FactorModel
from priora_trainer.contract import Config, Diagnosis, Epoch, Range, Run
from priora_trainer.dataset import Dataset
from priora_trainer.execution.arrays import aligned_zeros, padded
from priora_trainer.execution.partitions import (
    Parts,
    broadcast,
    concatenated,
    each,
    inline,
    replicated,
    unzip,
    updated,
)
from priora_trainer.execution.threads import Workers, row_runs
from priora_trainer.kernels.sgd import ITEM_BIAS, USER_BIAS, update_average
from priora_trainer.sgd.learning_rates import ITEMS, USERS, base_learning_rate, positive_weights
from priora_trainer.sgd.model import build_model
from priora_trainer.sgd.partition import BlockPartition, Rows

_INITIAL_NORM = 0.02  # of an embedding: small, so that what the data does not pull on stays near nothing
_AVERAGE_DECAY = 5  # the average rests mostly on the last fifth of the epochs
_SAMPLED, _SUSPECT_SCORE, _DIVERGED_SCORE = 300, 200, 1e6


class SgdConfig(Config):
    """The settings of BPR, WARP and SGD-MF. `presets.adapt` replaces most defaults to suit the data."""

    epochs: int = Field(40, ge=1)
    factors: int = Field(64, ge=1, le=1024)
    learning_rate: float = Field(0.05, gt=0)
    regularization: float = Field(0.02, ge=0)
    user_regularization: float | None = Field(None, ge=0)  # None is `regularization`
    item_regularization: float | None = Field(None, ge=0)
    negative_draws: int = Field(4, ge=1, le=1000)
    popularity_weight: float = Field(0.0, ge=0)

    def penalty(self, own: float | None) -> float:
        """A side's own regularization if it is set, and otherwise the shared one."""
        return self.regularization if own is None else own


SEARCH = {
    "learning_rate": Range(0.01, 0.5),
    "regularization": Range(0.005, 0.15),
    "negative_draws": Range(1, 32),
    "popularity_weight": Range(0.02, 0.8),
}
WARM_SHARE = 0.1


def sgd(
    dataset: Dataset, config: SgdConfig, run: Run, steps: Callable[..., float], biased: bool = False
) -> Iterator[Epoch]:
    """Fit by SGD, an epoch at a time. `steps` is one of the kernels in `kernels.sgd`."""
    matrix, rng, workers = dataset.by_user, np.random.default_rng(config.seed), run.workers
    width, rate_multiplier = config.factors + 2 * biased, config.learning_rate / base_learning_rate(dataset)
    users, items = _start(dataset, config, run, biased, rng)
    rates = USERS.table(dataset.user_counts, rate_multiplier, config.penalty(config.user_regularization))
    user_rates = dataset.spread(rates)
    rates = ITEMS.table(dataset.item_counts, rate_multiplier, config.penalty(config.item_regularization))
    item_rates, order = broadcast(rates, matrix), broadcast(np.arange(len(rates)), matrix)
    weights, usual_value = positive_weights(dataset)
    partition = BlockPartition(matrix, weights, len(rates), config.negative_draws, workers)

    # Hard negatives are mostly popular items, which training so comes to underrate. A last column, which is
    # not trained, adds their popularity back.
    popularity = config.popularity_weight * (
        np.log1p(dataset.item_counts) - np.log1p(dataset.item_counts).mean()
    )
    user_average = each(_with_last_column, users, width, 1)
    # The items' average does not travel: each partition keeps that of a fixed run of them.
    own_items, own_popularity = (inline(_run_of, rows, partition.shares) for rows in (items, popularity))
    item_average = each(_with_last_column, own_items, width, own_popularity)
    del own_items

    def model(is_last: bool) -> FactorModel:
        sides = (x if is_last else each(np.copy, x) for x in (user_average, item_average))
        user_factors, item_factors = map(concatenated, sides)
        return build_model(dataset, user_factors, item_factors, usual_value)

    def diagnose() -> Diagnosis:
        some_users = concatenated(each(_every_nth, user_average, len(dataset.users)))
        some_items = concatenated(each(_every_nth, item_average, len(dataset.items)))
        return _diagnose(some_users, some_items, config.learning_rate)

    for epoch in range(config.epochs):
        # The items' rows are kept in the epoch's order, so that those of a block lie side by side.
        moves = broadcast(rng.permutation(len(rates)).astype(np.int32), matrix)
        order = each(np.take, order, moves)
        shares = Rows(
            inline(_take, items, moves, partition.shares, workers), inline(np.take, item_rates, order, 0)
        )
        users, items, error = partition.run_epoch(
            partial(_step, steps), Rows(users, user_rates), shares, order, rng
        )
        items = replicated(items)
        # A live model is already an average of many epochs.
        share = _AVERAGE_DECAY / (_AVERAGE_DECAY + epoch + (2 * _AVERAGE_DECAY if run.start else 0))
        sides = updated(user_average), users, updated(item_average), items, order, partition.shares
        user_average, item_average = unzip(each(_average, *sides, np.float32(share), workers), 2)
        yield Epoch(
            {"error": error / len(dataset)}, partial(model, is_last=epoch + 1 == config.epochs), diagnose
        )


def _start(
    dataset: Dataset, config: SgdConfig, run: Run, biased: bool, rng: np.random.Generator
) -> tuple[Parts[Floats], Parts[Floats]]:
    """The first embeddings of each partition's users, and of all the items."""
    width = config.factors + 2 * biased
    users, items = (_initial_embeddings(len(ids), width, rng) for ids in (dataset.users, dataset.items))
    if biased:
        users[:, USER_BIAS] = -np.log(config.negative_draws)  # the log-odds of a positive
        users[:, ITEM_BIAS] = items[:, USER_BIAS] = 1
    if run.start:
        run.start.copy_into(users[:, :width], items[:, :width])
    return dataset.spread(users), broadcast(items, dataset.by_user)


def _run_of(rows: Floats, run: range) -> Floats:
    return rows[run.start : run.stop]


def _with_last_column(embeddings: Floats, width: int, last: Floats | float) -> Floats:
    joined = np.empty((len(embeddings), width + 1), np.float32)
    joined[:, :width], joined[:, width] = embeddings[:, :width], last
    return joined


def _step(
    steps: Callable[..., float],
    users: Floats,
    items: Floats,
    user_rates: Floats,
    item_rates: Floats,
    examples: Ints,
) -> float:
    return steps(users, items, user_rates, item_rates, (0,) * (users.shape[1] // LANES), examples)


def _take(embeddings: Floats, moves: Ints, share: range, workers: Workers) -> Floats:
    """The embeddings that move to a share's places."""
    index, out = moves[share.start : share.stop], aligned_zeros(len(share), embeddings.shape[1])
    workers.map_rows(lambda rows: embeddings.take(index[rows], axis=0, out=out[rows], mode="clip"), len(out))
    return out


def _average(
    user_average: Floats,
    users: Floats,
    item_average: Floats,
    items: Floats,
    order: Ints,
    own_items: range,
    share: np.float32,
    workers: Workers,
) -> tuple[Floats, Floats]:
    """Move each side's average towards its latest embeddings. The items' are in the given order."""
    sides = (user_average, np.arange(len(users)), users), (item_average, order - own_items.start, items)
    parts = [
        (average, index[rows], latest[rows], share)
        for average, index, latest in sides
        for rows in row_runs(len(index))
    ]
    workers.map(lambda part: update_average(*part), parts)
    return user_average, item_average


def _every_nth(embeddings: Floats, in_all: int) -> Floats:
    return embeddings[:: 1 + in_all // _SAMPLED].astype(np.float64)


def _diagnose(users: Floats, items: Floats, learning_rate: float) -> Diagnosis:
    """Notice steps that have overshot. The logistic loss stays finite however far they go."""
    largest = float(np.abs(users @ items.T).max())
    problem = f"its scores reach {largest:.3g}, where a sound fit's stay near 10"
    advice = f"lower learning_rate from {learning_rate:g}"
    if largest > _DIVERGED_SCORE:
        raise TrainingFailed(f"the fit diverged: {problem}; {advice}")
    warnings = [f"The fit is diverging: {problem}; {advice}."] if largest > _SUSPECT_SCORE else []
    return Diagnosis(warnings=warnings)


def _initial_embeddings(count: int, width: int, rng: np.random.Generator) -> Floats:
    embeddings = aligned_zeros(count, padded(width))
    rng.random(dtype=np.float32, out=embeddings)
    embeddings -= 0.5
    embeddings *= _INITIAL_NORM * (12 / width) ** 0.5
    embeddings[:, width:] = 0
    return embeddings
