"""Top-k selection. Serving and evaluation both rank with this code."""

from collections.abc import Iterator
from itertools import pairwise
from math import isqrt

import numpy as np

from priora.data.arrays import Floats, Ints

INELIGIBLE = -np.inf
"""Marks a score that `top_k` never returns, however few others there are."""

_SCORES_PER_BLOCK = 1 << 22
_LOWEST = np.finfo(np.float32).min


def top_k(scores: Floats, k: int) -> Ints:
    """The indices of the k best eligible scores, best first. Of equal scores the lower index wins."""
    candidates = (scores >= _floor(scores, k)).nonzero()[0]
    return candidates[(-scores[candidates]).argsort(kind="stable")[:k]]


def shortlists(scores: Floats, k: int) -> list[Ints]:
    """For each row, a few ascending indices that include its `top_k`."""
    rows, columns = np.divmod(np.flatnonzero(scores >= _floor(scores, k)), max(1, scores.shape[1]))
    bounds = rows.searchsorted(np.arange(len(scores) + 1)).tolist()
    return [columns[start:stop] for start, stop in pairwise(bounds)]


def users_at_once(items: int) -> int:
    return max(1, _SCORES_PER_BLOCK // max(items, 4_096))


def score_rows(user_factors: Floats, item_factors: Floats) -> Iterator[Floats]:
    """Each user's scores for every item, computed many users at a time. The caller may overwrite them."""
    block = users_at_once(len(item_factors))
    for start in range(0, len(user_factors), block):
        # With one factor, `@` does without BLAS and is many times slower.
        yield from np.dot(user_factors[start : start + block], item_factors.T)


def _floor(scores: Floats, k: int) -> Floats | np.float32:
    """For each row, a value that is above the ineligible scores and not above the k-th best of the rest."""
    size = scores.shape[-1]
    groups = max(256, 4 * k, 8 * isqrt(size))  # NumPy is slow over many short rows
    if size <= groups:
        return _LOWEST
    # The k-th best of the groups' maxima is at most the k-th best score, and costs one vector pass.
    maxima = scores[..., : size // groups * groups].reshape(*scores.shape[:-1], -1, groups).max(axis=-2)
    maxima.partition(groups - k)
    floor: Floats = np.maximum(maxima[..., groups - k, None], _LOWEST)
    return floor
