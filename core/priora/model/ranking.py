"""Top-k selection. Serving and evaluation both rank with this code."""

from collections.abc import Iterator

import numpy as np

from priora.model.arrays import Floats, Ints

INELIGIBLE = -np.inf
"""Marks a score that `top_k` never returns, however few others there are."""

_SCORES_PER_BLOCK = 1 << 22


def top_k(scores: Floats, k: int) -> Ints:
    """The indices of the k best eligible scores, best first. Of equal scores the lower index wins."""
    groups = max(256, 4 * k)
    floor = np.finfo(scores.dtype).min
    if len(scores) > groups:
        # The k-th best of the groups' maxima is at most the k-th best score, and costs one vector pass.
        maxima = scores[: len(scores) // groups * groups].reshape(-1, groups).max(axis=0)
        maxima.partition(groups - k)
        floor = max(floor, maxima[groups - k])
    candidates = (scores >= floor).nonzero()[0]
    return candidates[(-scores[candidates]).argsort(kind="stable")[:k]]


def score_rows(user_factors: Floats, item_factors: Floats) -> Iterator[Floats]:
    """Each user's scores for every item, computed many users at a time. The caller may overwrite them."""
    block = max(1, _SCORES_PER_BLOCK // max(1, len(item_factors)))
    for start in range(0, len(user_factors), block):
        # With one factor, `@` does without BLAS and is many times slower.
        yield from np.dot(user_factors[start : start + block], item_factors.T)
