"""Steps of stochastic gradient descent on each of the ranking losses.

The kernels take the same arguments:

    U, V      the factors of all users, and of all items in the epoch's order, padded to whole vectors
    P, Q      (users, 2) and (items, 2): the RATE and the PENALTY of each embedding
    W         a tuple with an entry for each vector of a row. The compiler knows its length, and so unrolls
              every loop over a row
    examples  from `sampling.sample_examples`

Each returns its summed error, which is not finite if a score was not.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from priora.data.arrays import Floats, Ints
from priora.jit.compiler import kernel, subroutine
from priora.jit.vectors import LANES, broadcast, fma, load, prefetch, store, total
from priora_trainer.kernels.sampling import ITEM, NEGATIVES, UNIT_WEIGHT, USER, WEIGHT

Width: TypeAlias = tuple[int, ...]

RATE, PENALTY = range(2)
# The columns that hold the biases of a biased model. Each faces a constant 1 on the other side.
USER_BIAS, ITEM_BIAS = range(2)

# Scoring a few examples before stepping for any lets the processor overlap them.
_BATCH = LANES
_ZERO, _ONE = np.float32(0), np.float32(1)


@kernel
def bpr_steps(U: Floats, V: Floats, P: Floats, Q: Floats, W: Width, examples: Ints) -> float:
    """Ascend log sigmoid(s(u, i) − s(u, j)), where j is the best-scored of the negatives."""
    slopes, error = np.zeros(_BATCH, np.float32), 0.0
    for first in range(0, len(examples), _BATCH):
        error += _bpr_batch(U, V, P, Q, W, examples[first:], slopes)
    return error


@subroutine
def _bpr_batch(U: Floats, V: Floats, P: Floats, Q: Floats, W: Width, examples: Ints, slopes: Floats) -> Any:
    size, error = min(_BATCH, len(examples)), _ZERO
    for t in range(size):
        example = examples[t]
        u, j = example[USER], example[NEGATIVES]
        best = _score(U, V, W, u, j)
        for column in range(np.uint64(NEGATIVES + 1), np.uint64(len(example))):
            score = _score(U, V, W, u, example[column])
            j, best = (example[column], score) if score > best else (j, best)
        example[NEGATIVES], slopes[t] = j, best - _score(U, V, W, u, example[ITEM])
    store(slopes, 0, _sigmoid(load(slopes, 0)))
    for t in range(size):
        _prefetch_example(U, V, W, examples, t + _BATCH)
        _pair_step(U, V, P, Q, W, examples[t], examples[t, NEGATIVES], slopes[t])
        error += slopes[t]
    return error


@kernel
def warp_steps(U: Floats, V: Floats, P: Floats, Q: Floats, W: Width, examples: Ints) -> float:
    """Take a hinge step against the first negative within a margin of 1, the larger the sooner it came."""
    error = 0.0
    for t in range(len(examples)):
        error += _warp_step(U, V, P, Q, W, examples[t:])
    return error


@subroutine
def _warp_step(U: Floats, V: Floats, P: Floats, Q: Floats, W: Width, examples: Ints) -> Any:
    _prefetch_example(U, V, W, examples, _BATCH // 4)
    example = examples[0]
    positive = _score(U, V, W, example[USER], example[ITEM])
    for tries in range(1, len(example) - ITEM):
        j = example[ITEM + tries]
        hinge = _ONE - positive + _score(U, V, W, example[USER], j)
        if not hinge <= 0:
            # About one item in `tries` outranks the positive. The weight is the log of that rank, out of 1.
            slope = np.float32(math.log(1 + len(V) / tries) / math.log(1 + len(V)))
            _pair_step(U, V, P, Q, W, example, j, slope)
            return slope * hinge
    return _ZERO


@kernel
def logistic_steps(U: Floats, V: Floats, P: Floats, Q: Floats, W: Width, examples: Ints) -> float:
    """Ascend log sigmoid(s(u, i)) + Σⱼ log sigmoid(−s(u, j)), with biases."""
    slopes, error = np.zeros(examples.shape[1] + LANES, np.float32), 0.0
    for t in range(len(examples)):
        error += _logistic_step(U, V, P, Q, W, examples[t:], slopes)
    return error


@subroutine
def _logistic_step(
    U: Floats, V: Floats, P: Floats, Q: Floats, W: Width, examples: Ints, slopes: Floats
) -> Any:
    _prefetch_example(U, V, W, examples, _BATCH // 4)
    example, error = examples[0], _ZERO
    u = example[USER]
    for column in range(ITEM, len(example)):
        slopes[column] = _score(U, V, W, u, example[column])
    for column in range(ITEM, len(example), LANES):
        store(slopes, column, _sigmoid(load(slopes, column)))
    rate_u, decay_u = _rate_and_decay(P, u, example)
    for column in range(ITEM, len(example)):
        i, slope = example[column], np.float32(column == ITEM) - slopes[column]
        rate_i, decay_i = _rate_and_decay(Q, i, example)
        for k in range(0, len(W) * LANES, LANES):
            x, y = load(U, (u, k)), load(V, (i, k))
            store(U, (u, k), fma(rate_u * slope, y, decay_u * x))
            store(V, (i, k), fma(rate_i * slope, x, decay_i * y))
        U[u, ITEM_BIAS] = V[i, USER_BIAS] = 1
        decay_u = _ONE
        error += abs(slope)
    return error


@kernel
def update_average(average: Floats, rows: Ints, latest: Floats, share: np.float32) -> None:
    """Move these `rows` of `average`, in all columns but its last, this share of the way to `latest`.

    A row that it does not have, be it negative, is skipped.
    """
    for at in range(len(rows)):
        row = np.uint64(np.int64(rows[at]))
        for k in range(average.shape[1] - 1 if row < np.uint64(len(average)) else 0):
            average[row, k] += share * (latest[at, k] - average[row, k])


@subroutine
def _pair_step(
    U: Floats, V: Floats, P: Floats, Q: Floats, W: Width, example: Ints, j: int, slope: Any
) -> None:
    """One step along `slope` × the gradient of s(u, i) − s(u, j), less the gradient of the penalties."""
    u, i = example[USER], example[ITEM]
    rate_u, decay_u = _rate_and_decay(P, u, example)
    rate_i, decay_i = _rate_and_decay(Q, i, example)
    rate_j, decay_j = _rate_and_decay(Q, j, example)
    for k in range(0, len(W) * LANES, LANES):
        x, y, z = load(U, (u, k)), load(V, (i, k)), load(V, (j, k))
        store(U, (u, k), fma(rate_u * slope, y - z, decay_u * x))
        store(V, (i, k), fma(rate_i * slope, x, decay_i * y))
        store(V, (j, k), fma(-rate_j * slope, x, decay_j * z))


@subroutine
def _rate_and_decay(rates: Floats, row: int, example: Ints) -> tuple[Any, Any]:
    """An embedding's step size for this example, and the share of it that its penalty leaves."""
    rate = rates[row, RATE] * np.float32(example[WEIGHT]) * np.float32(1 / UNIT_WEIGHT)
    return rate, max(_ZERO, _ONE - rate * rates[row, PENALTY])


@subroutine
def _score(U: Floats, V: Floats, W: Width, u: int, i: int) -> Any:
    products = broadcast(0)
    for k in range(0, len(W) * LANES, LANES):
        products = fma(load(U, (u, k)), load(V, (i, k)), products)
    return total(products)


@subroutine
def _prefetch_example(U: Floats, V: Floats, W: Width, examples: Ints, t: int) -> None:
    """Prefetch what example t will need first."""
    if t < len(examples):
        u, i, j = examples[t, USER], examples[t, ITEM], examples[t, NEGATIVES]
        for k in range(0, len(W) * LANES, LANES):
            prefetch(U, (u, k))
            prefetch(V, (i, k))
            prefetch(V, (j, k))


@subroutine
def _sigmoid(x: Any) -> Any:
    """Of a vector, to within 0.00002. e⁻ˣ is the 256th power of three terms of the series for e^(−x/256)."""
    y = x * np.float32(-1 / 256)
    power = fma(y, fma(y, 0.5, 1), 1)
    for _ in range(8):
        power *= power
    return _ONE / (_ONE + power)
