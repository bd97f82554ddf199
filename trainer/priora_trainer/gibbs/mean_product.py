"""One pair of factor matrices whose product is the mean of many.

A chain's factors drift and rotate, and two chains never share their axes, so factors cannot be averaged.
Their products UVᵀ can. The running mean of those is kept at low rank, by one round of weighted alternating
least squares for each new draw.
"""

import numpy as np

from priora.data.arrays import Floats
from priora.data.paging import page_out
from priora_trainer.execution.partitions import Parts, checkpointed, concatenated, each, total, updated
from priora_trainer.execution.threads import Workers


class MeanProduct:
    """The running mean of products UVᵀ. A row of weight 0, such as a prior's, follows and steers nothing."""

    def __init__(self, left_weights: Parts[Floats], right_weights: Parts[Floats], workers: Workers) -> None:
        self._left_weights, self._right_weights, self._workers = left_weights, right_weights, workers
        self._count = 0

    def add(self, left: Parts[Floats], right: Parts[Floats]) -> None:
        self._count += 1
        if self._count == 1:
            self._left, self._right = each(np.copy, left), each(np.copy, right)
            return
        share, workers = 1 / self._count, self._workers
        on_right = least_squares(self._right, right, self._right_weights, workers)
        self._left = each(_move_left, updated(self._left), left, on_right, share, workers)
        on_left = least_squares(self._left, left, self._left_weights, workers)
        self._right = each(_move_right, updated(self._right), right, on_right, on_left, share, workers)

    def checkpoint(self) -> None:
        if self._count:
            self._left, self._right = checkpointed(self._left), checkpointed(self._right)

    def factors(self) -> tuple[Floats, Floats]:
        """The mean's two factors, on its principal axes and scaled alike, so that angles mean similarity."""
        left, right = (
            np.linalg.cholesky(_moments(rows, rows, weights, self._workers)[0])
            for rows, weights in [(self._left, self._left_weights), (self._right, self._right_weights)]
        )
        left_axes, singular, right_axes = np.linalg.svd(left.T @ right)
        to_left = (np.linalg.solve(left.T, left_axes) * np.sqrt(singular)).astype(np.float32)
        to_right = (np.linalg.solve(right.T, right_axes.T) * np.sqrt(singular)).astype(np.float32)
        left_factors = concatenated(each(np.matmul, self._left, to_left))
        return left_factors, concatenated(each(np.matmul, self._right, to_right))


def _move_left(mean: Floats, left: Floats, on_right: Floats, share: float, workers: Workers) -> Floats:
    def move(rows: slice) -> None:
        mean[rows] *= 1 - share
        mean[rows] += left[rows] @ (share * on_right.T)

    workers.map_rows(move, len(mean))
    return mean


def _move_right(
    mean: Floats, right: Floats, on_right: Floats, on_left: Floats, share: float, workers: Workers
) -> Floats:
    def move(rows: slice) -> None:
        mean[rows] += (right[rows] - mean[rows] @ on_right) @ (share * on_left.T)

    workers.map_rows(move, len(mean))
    return mean


def least_squares(
    basis: Parts[Floats], columns: Parts[Floats], weights: Parts[Floats], workers: Workers
) -> Floats:
    """The matrix C for which `basis @ C` is closest to `columns`. The rows' weights sum to 1."""
    return np.linalg.solve(*_moments(basis, columns, weights, workers)).astype(np.float32)


def _moments(
    basis: Parts[Floats], columns: Parts[Floats], weights: Parts[Floats], workers: Workers
) -> tuple[Floats, Floats]:
    """BᵀWB and BᵀWC, for the basis B, the columns C and the weights W."""
    both = total(_own_moments, basis, columns, weights, workers)
    gram, cross = np.hsplit(both, [len(both)])
    # There may be fewer rows than columns.
    return gram + 1e-6 * gram.diagonal().max() * np.eye(len(gram)), cross


def _own_moments(basis: Floats, columns: Floats, weights: Floats, workers: Workers) -> Floats:
    """A partition's share of the two moments, side by side."""

    def of(rows: slice) -> Floats:
        weighted = (basis[rows] * weights[rows, None]).T
        moments = np.hstack([weighted @ basis[rows], weighted @ columns[rows]])
        page_out(columns)
        return moments

    zeros = np.zeros((basis.shape[1], basis.shape[1] + columns.shape[1]))
    return sum(workers.map_rows(of, len(basis)), zeros)
