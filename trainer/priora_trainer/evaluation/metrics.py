"""The metrics, on bare arrays, so that any library's factors can be scored by the same code.

`hidden` and `seen` are users × items, as a `Matrix` or a SciPy CSR matrix.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from priora.data.arrays import Floats, Ints
from priora.scoring.top_k import INELIGIBLE, score_rows, top_k
from priora_trainer.evaluation.measure import Measure
from priora_trainer.execution.threads import Workers

DEFAULT_K = 10
_USERS_PER_TASK = 512


class SparseRows(Protocol):
    @property
    def indptr(self) -> Ints: ...
    @property
    def indices(self) -> Ints: ...


@dataclass(frozen=True)
class Ranked:
    measures: dict[str, Measure]  # ndcg, recall, precision, map and hit_rate at k; auc if it was asked for
    catalogue_coverage: float  # the share of items that are on anyone's list


def ranking_metrics(
    user_factors: Floats,
    item_factors: Floats,
    hidden: SparseRows,
    seen: SparseRows,
    k: int = DEFAULT_K,
    *,
    auc: bool = False,
    workers: Workers | None = None,
) -> Ranked:
    """Rank all unseen items for each user who has a hidden one."""
    users = np.flatnonzero(np.diff(hidden.indptr))
    lists = np.full((len(users), min(k, len(item_factors))), -1, np.int64)
    areas = np.zeros(len(users))

    def rank(first: int) -> None:
        block = users[first : first + _USERS_PER_TASK]
        scored = zip(block.tolist(), score_rows(user_factors[block], item_factors), strict=True)
        for row, (user, scores) in enumerate(scored, first):
            scores[_columns(seen, user)] = INELIGIBLE
            best = top_k(scores, k)
            lists[row, : len(best)] = best
            if auc:
                areas[row] = _area_under_curve(scores, _columns(hidden, user))

    tasks = range(0, len(users), _USERS_PER_TASK)
    if workers:
        workers.map(rank, tasks)
    else:
        for task in tasks:
            rank(task)

    wanted = np.diff(hidden.indptr)[users]
    hits = np.isin(users[:, None] << 32 | lists, np.repeat(users, wanted) << 32 | hidden.indices)
    ranks = np.arange(1, lists.shape[1] + 1)
    discounts, attainable = 1 / np.log2(ranks + 1), np.minimum(wanted, k)
    values = {
        "ndcg": hits @ discounts / np.cumsum(discounts)[attainable - 1],
        "recall": hits.sum(axis=1) / wanted,
        "precision": hits.sum(axis=1) / k,
        "map": (hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / attainable,
        "hit_rate": hits.any(axis=1).astype(float),
        **({"auc": areas} if auc else {}),
    }
    coverage = len(np.unique(lists[lists >= 0])) / len(item_factors)
    return Ranked({name: Measure.per_user(value) for name, value in values.items()}, coverage)


def rating_metrics(
    predicted: Floats, actual: Floats, user_index: Ints, half_widths: Floats | None = None
) -> dict[str, Measure]:
    """rmse and mae over all ratings; and interval_coverage, the share that lie within their intervals."""
    errors = np.abs(predicted.astype(np.float64) - actual)
    measures = {
        "rmse": Measure.by_user(errors**2, user_index, root=True),
        "mae": Measure.by_user(errors, user_index),
    }
    if half_widths is not None:
        measures["interval_coverage"] = Measure.by_user((errors <= half_widths).astype(float), user_index)
    return measures


def _columns(matrix: SparseRows, row: int) -> Ints:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


def _area_under_curve(scores: Floats, wanted: Ints) -> float:
    """The chance that a wanted item outscores another eligible one. A tie counts half."""
    positives = scores[wanted]
    scores[wanted] = INELIGIBLE
    scores.sort()
    others = scores[scores.searchsorted(INELIGIBLE, "right") :]
    beaten = others.searchsorted(positives, "left") + others.searchsorted(positives, "right")
    return float(beaten.mean()) / (2 * len(others)) if len(others) else 1.0
