"""One pair of factor matrices whose product is the mean of many.

A chain's factors drift and rotate, and two chains never share their axes, so factors cannot be averaged.
Their products UVᵀ can. The running mean of those is kept at low rank, by one round of weighted alternating
least squares for each new draw.
"""

import numpy as np

from priora.data.arrays import Floats
from priora_trainer.execution.threads import Workers


class MeanProduct:
    """The running mean of products UVᵀ. A row of weight 0, such as a prior's, follows and steers nothing."""

    def __init__(self, left_weights: Floats, right_weights: Floats, workers: Workers) -> None:
        self._left_weights, self._right_weights, self._workers = left_weights, right_weights, workers
        self._count = 0

    def add(self, left: Floats, right: Floats) -> None:
        self._count += 1
        if self._count == 1:
            self._left, self._right = left.copy(), right.copy()
            return
        share = 1 / self._count
        on_right = least_squares(self._right, right, self._right_weights, self._workers)

        def move_left(rows: slice) -> None:
            self._left[rows] *= 1 - share
            self._left[rows] += left[rows] @ (share * on_right.T)

        self._workers.map_rows(move_left, len(left))
        on_left = least_squares(self._left, left, self._left_weights, self._workers)

        def move_right(rows: slice) -> None:
            self._right[rows] += (right[rows] - self._right[rows] @ on_right) @ (share * on_left.T)

        self._workers.map_rows(move_right, len(right))

    def factors(self) -> tuple[Floats, Floats]:
        """The mean's two factors, on its principal axes and scaled alike, so that angles mean similarity."""
        left, right = (
            np.linalg.cholesky(_moments(rows, rows, weights, self._workers)[0])
            for rows, weights in [(self._left, self._left_weights), (self._right, self._right_weights)]
        )
        left_axes, singular, right_axes = np.linalg.svd(left.T @ right)
        to_left = (np.linalg.solve(left.T, left_axes) * np.sqrt(singular)).astype(np.float32)
        to_right = (np.linalg.solve(right.T, right_axes.T) * np.sqrt(singular)).astype(np.float32)
        return self._left @ to_left, self._right @ to_right


def least_squares(basis: Floats, columns: Floats, weights: Floats, workers: Workers) -> Floats:
    """The matrix C for which `basis @ C` is closest to `columns`. The rows' weights sum to 1."""
    return np.linalg.solve(*_moments(basis, columns, weights, workers)).astype(np.float32)


def _moments(basis: Floats, columns: Floats, weights: Floats, workers: Workers) -> tuple[Floats, Floats]:
    """BᵀWB and BᵀWC, for the basis B, the columns C and the weights W."""

    def of(rows: slice) -> tuple[Floats, Floats]:
        weighted = (basis[rows] * weights[rows, None]).T
        return weighted @ basis[rows], weighted @ columns[rows]

    parts = zip(*workers.map_rows(of, len(basis)), strict=True)
    gram, cross = (np.array(part, np.float64).sum(axis=0) for part in parts)
    # There may be fewer rows than columns.
    return gram + 1e-6 * gram.diagonal().max() * np.eye(len(gram)), cross
