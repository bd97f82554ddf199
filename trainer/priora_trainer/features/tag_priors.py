"""Priors from tags for the ranking algorithms: a ridge regression from tags to the trained factors.

It follows a fit and leaves the trained embeddings alone, so it serves every algorithm, and established users
and items lose nothing. The penalty is chosen on embeddings that are held out of the regression.
"""

from dataclasses import replace

import numpy as np

from priora.data.arrays import Floats, Mask
from priora.data.interactions import Tags
from priora.scoring.embeddings import Embeddings
from priora.scoring.factor_model import FactorModel, Side
from priora.scoring.prior import Prior
from priora_trainer.dataset import Dataset, Matrix
from priora_trainer.features.tag_matrix import tag_matrix
from priora_trainer.kernels.arrays import aligned_zeros, padded
from priora_trainer.kernels.tag_weights import draw_tag_weights

_PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1)
_SWEEPS_FOR_EACH_PENALTY, _FINAL_SWEEPS = 3, 6
_HELD_OUT_SHARE = 0.2
# A tag should stand for the items that people interact with, more than for those that nobody does.
_ITEM_EMPHASIS = 0.35

# A regression shrinks towards the mean, and an average item is in no top ten. So items' weights are
# scaled up until new items reach the top of lists nearly this often, relative to established ones.
_EXPOSURE = 0.5
_TOP_OF_A_LIST = 0.02
_MULTIPLIERS = np.geomspace(1, 3, 12).tolist()
_SAMPLED_USERS, _SAMPLED_ITEMS = 128, 1024


def with_tag_priors(model: FactorModel, dataset: Dataset) -> FactorModel:
    """The model with priors regressed on its training set's tags. Only personal ranking models change."""
    if model.target != "ranking" or model.users.rule is None:
        return model
    users, items = model.users, model.items
    if len(dataset.user_tags.tag_index):
        users = replace(users, prior=_regress(users, dataset.user_tags, emphasis=0)[0])
    if len(dataset.item_tags.tag_index):
        prior, predicted = _regress(items, dataset.item_tags, _ITEM_EMPHASIS)
        weights = Embeddings(prior.weights.factors * _exposure_multiplier(model, predicted))
        items = replace(items, prior=replace(prior, weights=weights))
    return replace(model, users=users, items=items)


def _regress(side: Side, tags: Tags, emphasis: float) -> tuple[Prior, Floats]:
    """A side's prior, and the offsets from its base that it predicted for held-out users or items."""
    used, by_row = tag_matrix(tags)
    importance = np.maximum(side.counts, 1) ** emphasis
    importance = (importance / importance.mean()).astype(np.float32)
    base = side.prior.base.factors
    ridge = _Ridge(by_row, side.factors - base, importance)

    held_out = (np.random.default_rng(0).random(len(by_row)) < _HELD_OUT_SHARE) & (by_row.counts > 0)
    penalty, predicted = ridge.choose_penalty(held_out)
    weights = ridge.solve(np.ones(len(by_row), bool), penalty, _FINAL_SWEEPS)
    return Prior(side.prior.base, tags.names.take(used), Embeddings(weights.copy())), predicted


class _Ridge:
    """A weighted ridge regression by coordinate descent, in which every solution starts from the last."""

    def __init__(self, by_row: Matrix, targets: Floats, importance: Floats) -> None:
        self._features, self._by_tag = by_row.to_scipy(), by_row.transposed()
        self._targets, self._importance = targets, importance
        self._weights = aligned_zeros(by_row.columns, padded(targets.shape[1]))
        self._residuals = aligned_zeros(len(by_row), padded(targets.shape[1]))

    def choose_penalty(self, held_out: Mask) -> tuple[float, Floats]:
        """Lower the penalty while that helps the held-out rows. Return it, and its predictions for them."""
        features, targets = self._features[held_out], self._targets[held_out]
        best_error, chosen = np.inf, (_PENALTIES[0], targets)
        for penalty in _PENALTIES:
            predicted = features @ self.solve(~held_out, penalty, _SWEEPS_FOR_EACH_PENALTY)
            error = self._importance[held_out] @ np.square(predicted - targets).sum(axis=1)
            if error > best_error:
                break
            best_error, chosen = error, (penalty, predicted)
        return chosen

    def solve(self, rows: Mask, penalty: float, sweeps: int) -> Floats:
        """The tags' weights, fitted on the chosen rows."""
        cells, width, scale = self._by_tag, self._targets.shape[1], np.sqrt(self._importance * rows)
        errors = self._targets - (self._features @ self._weights)[:, :width]
        self._residuals[:, :width] = scale[:, None] * errors
        tags = cells.indptr, cells.indices, cells.values * scale[cells.indices]
        penalties = np.full(len(cells), penalty, np.float32)
        # A Gibbs draw without its noise is a step of coordinate descent.
        no_noise = np.zeros(self._weights.shape, np.float32)
        for _ in range(sweeps):
            draw_tag_weights(*tags, penalties, no_noise, self._weights, self._residuals)
        return self._weights[:, :width]


def _exposure_multiplier(model: FactorModel, predicted: Floats) -> float:
    """The largest multiplier of the predicted offsets that keeps new items within `_EXPOSURE`."""
    if not len(predicted):
        return 1.0
    rng = np.random.default_rng(0)
    users = rng.choice(model.users.factors, _SAMPLED_USERS)
    established = users @ rng.choice(model.items.factors, _SAMPLED_ITEMS).T
    needed = np.quantile(established, 1 - _TOP_OF_A_LIST, axis=1, keepdims=True)
    needed -= users @ model.items.prior.base.factors.T
    gained = users @ rng.choice(predicted, _SAMPLED_ITEMS).T
    allowed = (x for x in _MULTIPLIERS if (x * gained > needed).mean() <= _EXPOSURE * _TOP_OF_A_LIST)
    return float(max(allowed, default=1.0))
