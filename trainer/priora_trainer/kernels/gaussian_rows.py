"""Draws of rows from their Gaussian conditionals: the inner loop of the Gibbs samplers.

A row is a Bayesian linear regression of its targets t on X, its neighbours' factors and, for a bias, a
column of ones. With the prior's precision P and shift h = P × mean, both multiplied by the noise variance σ²,

    P + XᵀX = LLᵀ,    y = L⁻¹(h + Xᵀt),    row = L⁻ᵀ(y + z),    z ~ Normal(0, σ²I).

XᵀX is summed for one row at a time, in tiles. The rest is done for sixteen rows at once, one to a lane.
"""

from dataclasses import dataclass

import numpy as np

from priora.data.arrays import Floats, Ints
from priora.jit.compiler import kernel, subroutine
from priora.jit.vectors import LANES, broadcast, fma, load, prefetch, sqrt, store, total
from priora_trainer.dataset import Matrix
from priora_trainer.kernels.arrays import aligned_zeros, padded, standard_normals
from priora_trainer.kernels.tiles import HEIGHT, add_outer, add_tile_to, move_to_lanes, zero_tile

# The neighbours' factors are read once for each tile, so they are taken on a cache's worth at a time.
_NEIGHBOURS_AT_ONCE = 192
_PREFETCH_AHEAD = 16
# Rounding can leave XᵀX a few parts in ten million short of positive definite.
_DIAGONAL_MARGIN = 1 + 1e-6


@dataclass(frozen=True, eq=False)
class Regression:
    """The inputs of the regression that all the rows of one side share."""

    others: Floats  # (columns, at least padded(factors))
    factors: int
    baselines: Floats  # (columns): a target is (rating − its column's baseline) / scale
    scale: float
    precision: Floats  # (size, size), where size is `factors`, plus one for a bias
    noise: float
    correlation: float  # between a draw and the one before it; 0 is the ordinary Gibbs draw
    seed: int


def draw_block(number: int, cells: Matrix, shared: Regression, rows: Floats, shifts: Floats) -> float:
    """Replace `rows` with their next draws, and return the sum of the squared errors that these leave."""
    size, width, variance = len(shared.precision), padded(shared.factors), shared.noise**2
    draws, scaled_shifts = aligned_zeros(2, size, padded(len(rows)))
    draws[:, : len(rows)] = rows.T
    scaled_shifts[:, : len(rows)] = shifts.T
    scaled_shifts *= variance
    normals = standard_normals(np.random.default_rng([shared.seed, number]), *draws.shape)
    normals[:, len(rows) :] = 0
    normals *= shared.noise * (1 - shared.correlation**2) ** 0.5
    ratings = cells.indptr, cells.indices, cells.values, shared.baselines, np.float32(1 / shared.scale)
    prior = (variance * shared.precision).astype(np.float32), scaled_shifts
    grams = aligned_zeros(LANES, width + 2, padded(shared.factors + 1))
    scratch = grams, aligned_zeros(size + 4, padded(size), LANES), aligned_zeros(_NEIGHBOURS_AT_ONCE)
    design = shared.others, shared.factors
    error = _draw_rows(*ratings, *design, *prior, normals, shared.correlation, draws, *scratch)
    rows[:] = draws[:, : len(rows)].T
    return error


@kernel
def _draw_rows(
    indptr: Ints,
    neighbours: Ints,
    ratings: Floats,
    baselines: Floats,
    unit: np.float32,
    others: Floats,
    factors: int,
    precision: Floats,
    shifts: Floats,
    normals: Floats,
    correlation: float,
    draws: Floats,
    grams: Floats,
    system: Floats,
    targets: Floats,
) -> float:
    """Overwrite `draws` with the next ones, sixteen rows at a time, and return their squared error.

    `shifts`, `normals` and `draws` have a column for each row. The last three arrays are for scratch:
    `system[i, j]` holds entry (i, j) of sixteen rows' XᵀX, with tᵀX as one more row under it.
    """
    size, width, rows = len(precision), grams.shape[1] - 2, len(indptr) - 1
    error = 0.0
    for batch in range(0, rows, LANES):
        for lane in range(LANES):
            start, stop = indptr[min(batch + lane, rows)], indptr[min(batch + lane + 1, rows)]
            summed = 0.0
            for first in range(start, stop, len(targets)):
                count = min(len(targets), stop - first)
                linear = squares = np.float32(0)
                for n in range(count):
                    cell = np.uint64(first + n)
                    target = (ratings[cell] - baselines[np.uint32(neighbours[cell])]) * unit
                    targets[n] = target
                    linear += target
                    squares += target * target
                summed += float(linear)
                error += float(squares)
                _add_products(neighbours, first, count, targets, others, factors, grams, lane)
            grams[lane, width, factors] = stop - start
            grams[lane, width + 1, factors] = summed
        for i in range(size + 1):
            source = i if i < factors else width + (i == size)
            for left in range(0, min(i + 1, size), LANES):
                move_to_lanes(grams, (0, source, left), system, (i, left, 0))
        for j in range(size):
            store(system, (size, j, 0), load(system, (size, j, 0)) + load(shifts, (j, batch)))
        _factorise(system, precision)
        error += _substitute(system, precision, shifts, normals, correlation, draws, batch)
    return error


@subroutine
def _add_products(
    neighbours: Ints,
    first: int,
    count: int,
    targets: Floats,
    others: Floats,
    factors: int,
    grams: Floats,
    lane: int,
) -> None:
    """Add the lower triangle of the factors' XᵀX to `grams[lane]`, and 1ᵀX and tᵀX to its last two rows."""
    width, last = grams.shape[1] - 2, len(neighbours) - 1
    for left in range(0, factors, LANES):
        tile, plain, weighted = zero_tile(), broadcast(0), broadcast(0)
        for n in range(count):
            other = neighbours[np.uint64(first + n)]
            prefetch(others, (neighbours[np.uint64(min(first + n + _PREFETCH_AHEAD, last))], left))
            prefetch(others, (other, left + LANES))
            x = load(others, (other, left))
            tile = add_outer(others, (other, left), x, tile)
            plain += x
            weighted = fma(targets[n], x, weighted)
        add_tile_to(grams, (lane, left, left), tile)
        store(grams, (lane, width, left), load(grams, (lane, width, left)) + plain)
        store(grams, (lane, width + 1, left), load(grams, (lane, width + 1, left)) + weighted)
        for top in range(left + HEIGHT, factors, HEIGHT):
            tile = zero_tile()
            for n in range(count):
                other = neighbours[np.uint64(first + n)]
                tile = add_outer(others, (other, top), load(others, (other, left)), tile)
            add_tile_to(grams, (lane, top, left), tile)


@subroutine
def _factorise(system: Floats, precision: Floats) -> None:
    """Add P, and overwrite with the Cholesky factor L. The row underneath becomes y on the way."""
    size = len(precision)
    for j in range(size):
        for i in range(j, size):
            store(system, (i, j, 0), load(system, (i, j, 0)) + precision[j, np.uint64(i)])
        pivot = load(system, (j, j, 0)) * _DIAGONAL_MARGIN
        for k in range(j):
            x = load(system, (j, k, 0))
            pivot -= x * x
        pivot = sqrt(pivot)
        store(system, (j, j, 0), pivot)
        inverse = 1 / pivot
        # Four sums at once keep the multipliers busy. `system` has spare rows for the last four.
        for i in range(j + 1, size + 1, 4):
            a, b = load(system, (i, j, 0)), load(system, (i + 1, j, 0))
            c, d = load(system, (i + 2, j, 0)), load(system, (i + 3, j, 0))
            for k in range(j):
                x = load(system, (j, k, 0))
                a -= x * load(system, (i, k, 0))
                b -= x * load(system, (i + 1, k, 0))
                c -= x * load(system, (i + 2, k, 0))
                d -= x * load(system, (i + 3, k, 0))
            store(system, (i, j, 0), a * inverse)
            store(system, (i + 1, j, 0), b * inverse)
            store(system, (i + 2, j, 0), c * inverse)
            store(system, (i + 3, j, 0), d * inverse)


@subroutine
def _substitute(
    system: Floats,
    precision: Floats,
    shifts: Floats,
    normals: Floats,
    correlation: float,
    draws: Floats,
    batch: int,
) -> float:
    """Solve for the draws. Their squared error is tᵀt plus the result: zᵀz − yᵀy − rowᵀ(P row − 2h)."""
    size = len(precision)
    error = broadcast(0)
    for j in range(size):
        y = load(system, (size, j, 0))
        before = broadcast(0)
        for i in range(j, size):
            before = fma(load(system, (i, j, 0)), load(draws, (i, batch)), before)
        z = fma(correlation, before - y, load(normals, (j, batch)))
        store(draws, (j, batch), y + z)
        error += (z - y) * (z + y)
    for j in range(size - 1, -1, -1):
        x, coupling = load(draws, (j, batch)), broadcast(0)
        for i in range(size - 1, j, -1):
            solved = load(draws, (i, batch))
            x -= load(system, (i, j, 0)) * solved
            coupling = fma(precision[j, np.uint64(i)], solved, coupling)
        x /= load(system, (j, j, 0))
        store(draws, (j, batch), x)
        error -= x * (precision[j, j] * x + 2 * (coupling - load(shifts, (j, batch))))
    return float(total(error))
