"""The definitions of the ranking and rating metrics."""

import numpy as np

from priora.data.arrays import Floats, Ints, pair_keys
from priora.scoring.top_k import INELIGIBLE
from priora_trainer.dataset import Matrix
from priora_trainer.evaluation.measure import Measure

DEFAULT_K = 10


def ranking_metrics(lists: Ints, relevant: Matrix, k: int) -> dict[str, Measure]:
    """ndcg, recall, precision, map and hit_rate at k. Row u of `lists` is user u's items, padded with -1."""
    counts, relevant_cells = relevant.counts, pair_keys(relevant.row_index, relevant.indices)
    hits = np.isin(np.arange(len(lists))[:, None] << 32 | lists, relevant_cells)
    ranks = np.arange(1, lists.shape[1] + 1)
    discounts, attainable = 1 / np.log2(ranks + 1), np.minimum(counts, k)
    values = {
        "ndcg": hits @ discounts / np.cumsum(discounts)[attainable - 1],
        "recall": hits.sum(axis=1) / counts,
        "precision": hits.sum(axis=1) / k,
        "map": (hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / attainable,
        "hit_rate": hits.any(axis=1).astype(float),
    }
    return {name: Measure.per_user(value) for name, value in values.items()}


def rating_metrics(
    predicted: Floats, actual: Floats, user_index: Ints, half_widths: Floats | None = None
) -> dict[str, Measure]:
    """rmse and mae over all ratings; and interval_coverage, the share that lie within their intervals."""
    errors = np.abs(predicted.astype(np.float64) - actual)
    rmse, mae = Measure.by_user(errors**2, user_index, root=True), Measure.by_user(errors, user_index)
    measures = {"rmse": rmse, "mae": mae}
    if half_widths is not None:
        measures["interval_coverage"] = Measure.by_user((errors <= half_widths).astype(float), user_index)
    return measures


def area_under_curve(scores: Floats, relevant: Ints) -> float:
    """The chance that a relevant item outscores another eligible one; a tie counts half. Sorts `scores`."""
    positives = scores[relevant]
    scores[relevant] = INELIGIBLE
    scores.sort()
    others = scores[scores.searchsorted(INELIGIBLE, "right") :]
    beaten = others.searchsorted(positives, "left") + others.searchsorted(positives, "right")
    return float(beaten.mean()) / (2 * len(others)) if len(others) else 1.0
