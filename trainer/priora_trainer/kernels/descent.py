"""One block of stochastic gradient descent, for each of the ranking losses.

The arguments that the three kernels share (see `sampling` for the terms):

    U, V     (users, width) and (items, width) factors, padded to whole vectors
    users    a USER record for each user
    slots    the SLOT records of the block's group
    pairs    PAIR records, of which squad q has `pairs[starts[q, group]:starts[q, group + 1]]` in this block
    squads   the block's squads, in the order in which to visit them
    step     multiplies every row's own rate

Each returns its summed error, which is not finite if the factors are not.
"""

import math
from typing import Any

import numpy as np

from priora.model.arrays import Floats, Ints
from priora_trainer.kernels.compiler import kernel
from priora_trainer.kernels.sampling import SQUAD, UNIT_WEIGHT, Records, has_seen, toggle_seen, uniform
from priora_trainer.kernels.vectors import LANES, broadcast, fma, load, prefetch, store, total

_AHEAD = 6  # positives between asking for a row and using it
# Beyond this many draws of their own items, a user is taken to have the whole group.
_MOST_REJECTIONS = 200
_ONE = np.float32(1)


@kernel
def bpr_block(
    U: Floats,
    V: Floats,
    users: Records,
    slots: Records,
    pairs: Records,
    starts: Ints,
    group: int,
    squads: Ints,
    seed: int,
    step: float,
    draws: int,
    bias_penalty: float,
) -> float:
    """Ascend log sigmoid(s(u, i) − s(u, j)), where j is the best-scored of `draws` negatives."""
    error = 0.0
    for squad in squads:
        first, start = squad * SQUAD, np.int64(starts[squad, group])
        batch = pairs[start : np.int64(starts[squad, group + 1])]
        toggle_seen(batch, slots)
        for at, pair in enumerate(batch):
            if at + _AHEAD < len(batch):
                _fetch(V, slots[batch[at + _AHEAD].slot].item)
                _fetch(V, slots[uniform(seed, start + at + _AHEAD, 0, len(slots))].item)
            u, i = np.uint64(first + pair.seat), slots[pair.slot]
            hardest, best, found = np.uint64(0), np.float32(-np.inf), 0
            for attempt in range(draws + _MOST_REJECTIONS):
                drawn = uniform(seed, start + at, attempt, len(slots))
                if has_seen(pair, slots[drawn]):
                    continue
                score = _score(U, V, u, slots[drawn])
                hardest, best = (hardest, best) if score <= best else (drawn, score)
                found += 1
                if found == draws:
                    break
            if found:
                misordered = _sigmoid(best - _score(U, V, u, i))
                _separate(
                    U, V, u, users[u], i, slots[hardest], misordered, step * _weight(pair), bias_penalty
                )
                error += misordered
        toggle_seen(batch, slots)
    return error


@kernel
def _separate(
    U: Floats, V: Floats, u: Any, user: Any, i: Any, j: Any, slope: float, step: float, bias_penalty: float
) -> None:
    """One step along `slope` × the gradient of s(u, i) − s(u, j), less the penalties' gradients."""
    rate_u, rate_i, rate_j = step * user.rate, step * i.rate, step * j.rate
    keep_u, keep_i, keep_j = (
        _ONE - rate_u * user.penalty,
        _ONE - rate_i * i.penalty,
        _ONE - rate_j * j.penalty,
    )
    row_i, row_j = i.item, j.item
    i.bias += rate_i * (slope - bias_penalty * i.bias)
    j.bias -= rate_j * (slope + bias_penalty * j.bias)
    for k in range(0, U.shape[1], LANES):
        x, y, z = load(U, (u, k)), load(V, (row_i, k)), load(V, (row_j, k))
        store(U, (u, k), fma(rate_u * slope, y - z, keep_u * x))
        store(V, (row_i, k), fma(rate_i * slope, x, keep_i * y))
        store(V, (row_j, k), fma(-rate_j * slope, x, keep_j * z))


@kernel
def _score(U: Floats, V: Floats, u: Any, slot: Any) -> Any:
    products = broadcast(0)
    for k in range(0, U.shape[1], LANES):
        products = fma(load(U, (u, k)), load(V, (slot.item, k)), products)
    return total(products) + slot.bias


@kernel
def _fetch(V: Floats, row: int) -> None:
    for k in range(0, V.shape[1], LANES):
        prefetch(V, (row, k))


@kernel
def _weight(pair: Any) -> Any:
    return np.float32(pair.weight) * np.float32(1 / UNIT_WEIGHT)


@kernel
def _sigmoid(x: Any) -> Any:
    return _ONE / (_ONE + math.exp(-x))
