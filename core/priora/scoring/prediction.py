"""Scores, intervals and pairwise probabilities.

Users and items are paired row by row, and a single row pairs with every row of the other side.
"""

from statistics import NormalDist

import numpy as np

from priora.data.arrays import Floats
from priora.scoring.embeddings import Embeddings
from priora.scoring.factor_model import FactorModel

DEFAULT_LEVEL = 0.9
# sigmoid(1.702 z) is within 0.01 of the normal distribution function.
_PROBIT_TO_LOGIT = 1.702


def scores(users: Embeddings, items: Embeddings) -> Floats:
    product: Floats = np.vecdot(users.factors, items.factors)
    return product


def score_draws(users: Embeddings, items: Embeddings) -> Floats | None:
    """Posterior draws of each score, (pairs, draws), or None if the model has no posterior."""
    if users.draws is None or items.draws is None:
        return None
    product: Floats = np.vecdot(users.draws, items.draws, dtype=np.float32)
    return product


def variance(draws: Floats) -> Floats:
    result: Floats = draws.var(axis=1, ddof=int(draws.shape[1] > 1), dtype=np.float64)
    return result


def half_widths(
    model: FactorModel, users: Embeddings, items: Embeddings, level: float = DEFAULT_LEVEL
) -> Floats | None:
    """How far the central predictive interval of each rating reaches on either side of its score."""
    draws = score_draws(users, items)
    if draws is None or model.noise is None:
        return None
    deviations = -NormalDist().inv_cdf((1 - level) / 2) * model.calibration.interval_scale
    reach: Floats = deviations * np.sqrt(variance(draws) + model.noise**2)
    return reach


def preference_margins(
    model: FactorModel, users: Embeddings, items_a: Embeddings, items_b: Embeddings
) -> Floats:
    """Uncalibrated log-odds that each user prefers a to b. The sign is that of the scores' difference."""
    margins = scores(users, items_a).astype(np.float64) - scores(users, items_b)
    draws_a, draws_b = score_draws(users, items_a), score_draws(users, items_b)
    if draws_a is None or draws_b is None or model.noise is None:
        return margins
    spread: Floats = np.sqrt(variance(draws_a - draws_b) + 2 * model.noise**2)
    return _PROBIT_TO_LOGIT * margins / spread


def preferences(model: FactorModel, users: Embeddings, items_a: Embeddings, items_b: Embeddings) -> Floats:
    """The probability that each user prefers a to b."""
    return model.calibration.probabilities(preference_margins(model, users, items_a, items_b))
