"""The network's scores. Unlike with BLAS, an item's is exactly the same whichever others are scored too."""

import numpy as np

from priora.data.arrays import Floats
from priora.jit.compiler import atomic_kernel, subroutine
from priora.jit.vectors import LANES, broadcast, fma, load, maximum, store

UNITS_AT_ONCE = 4
"""The number of hidden units must be a multiple of this."""

_BLOCK = 2 * LANES


@atomic_kernel
def score(
    features: Floats, bounds: Floats, linear: Floats, hidden: Floats, biases: Floats, output: Floats
) -> tuple[Floats, Floats]:
    """The score of each column of `features`, and the hidden units' activations, (units, at least columns).

    The rows of `bounds` are the lows, the highs and the means.
    """
    size = features.shape[1]
    scores, inputs = np.empty(size + _BLOCK, np.float32), np.zeros((len(features), _BLOCK), np.float32)
    activations = np.empty((len(output), size + _BLOCK), np.float32)
    for start in range(0, size, _BLOCK):
        left = right = broadcast(0)
        for row in range(len(features)):
            low, high, mean, values = bounds[0, row], bounds[1, row], bounds[2, row], features[row, start:]
            for at in range(min(_BLOCK, size - start)):
                inputs[row, at] = min(max(values[at], low), high) - mean
            left = fma(linear[row], load(inputs, (row, 0)), left)
            right = fma(linear[row], load(inputs, (row, LANES)), right)
        store(scores, start, left)
        store(scores, start + LANES, right)
        for unit in range(0, len(output), UNITS_AT_ONCE):
            _add_units(inputs, hidden[unit:], biases[unit:], output[unit:], start, activations[unit:], scores)
    return scores[:size], activations


@subroutine
def _add_units(
    inputs: Floats,
    hidden: Floats,
    biases: Floats,
    output: Floats,
    start: int,
    activations: Floats,
    scores: Floats,
) -> None:
    """Add four units' part to a block's scores. Their eight sums stay in registers."""
    a0 = a1 = broadcast(biases[0])
    b0 = b1 = broadcast(biases[1])
    c0 = c1 = broadcast(biases[2])
    d0 = d1 = broadcast(biases[3])
    for row in range(len(inputs)):
        left, right = load(inputs, (row, 0)), load(inputs, (row, LANES))
        a0, a1 = fma(hidden[0, row], left, a0), fma(hidden[0, row], right, a1)
        b0, b1 = fma(hidden[1, row], left, b0), fma(hidden[1, row], right, b1)
        c0, c1 = fma(hidden[2, row], left, c0), fma(hidden[2, row], right, c1)
        d0, d1 = fma(hidden[3, row], left, d0), fma(hidden[3, row], right, d1)
    left, right = load(scores, start), load(scores, start + LANES)
    for unit, (one, other) in enumerate(((a0, a1), (b0, b1), (c0, c1), (d0, d1))):
        left, right = fma(output[unit], maximum(one, 0), left), fma(output[unit], maximum(other, 0), right)
        store(activations, (unit, start), one)
        store(activations, (unit, start + LANES), other)
    store(scores, start, left)
    store(scores, start + LANES, right)
