"""One pair of factor matrices whose product is the mean of many.

A chain's factors drift and rotate, and two chains never share their axes, so factors cannot be averaged.
Their products UVᵀ can. The running mean of those is kept at low rank, by one round of alternating least
squares for each new draw.
"""

import numpy as np

from priora.model.arrays import Floats


class MeanProduct:
    """Rows past the first `users` and `items`, such as a prior's, are carried along but do not steer."""

    def __init__(self, users: int, items: int) -> None:
        self._users, self._items, self._count = slice(users), slice(items), 0

    def add(self, left: Floats, right: Floats) -> None:
        self._count += 1
        if self._count == 1:
            self._left, self._right = left.copy(), right.copy()
            return
        share = 1 / self._count
        change = coefficients(self._right[self._items], right[self._items])
        self._left *= 1 - share
        self._left += left @ (share * change.T)
        missed = right - self._right @ change
        self._right += missed @ (share * coefficients(self._left[self._users], left[self._users]).T)

    def factors(self) -> tuple[Floats, Floats]:
        """On the product's principal axes, weighted alike on both sides, so that angles mean likeness."""
        left, right = (
            np.linalg.cholesky(_gram(rows) / len(rows))
            for rows in (self._left[self._users], self._right[self._items])
        )
        left_axes, strengths, right_axes = np.linalg.svd(left.T @ right)
        return (
            self._left @ (np.linalg.solve(left.T, left_axes) * np.sqrt(strengths)).astype(np.float32),
            self._right @ (np.linalg.solve(right.T, right_axes.T) * np.sqrt(strengths)).astype(np.float32),
        )


def coefficients(basis: Floats, columns: Floats) -> Floats:
    """The matrix C for which `basis @ C` is closest to `columns`."""
    return np.linalg.solve(_gram(basis), basis.T @ columns).astype(np.float32)


def _gram(rows: Floats) -> Floats:
    gram = (rows.T @ rows).astype(np.float64)
    # There may be fewer rows than columns.
    return gram + 1e-6 * gram.diagonal().max() * np.eye(len(gram))
