"""Priors from tags for the ranking algorithms: a ridge regression from tags to the trained factors.

It follows a fit and leaves the trained rows alone, so it serves every algorithm, and established users and
items lose nothing. The penalty is chosen on rows that are left out of the regression.
"""

from dataclasses import replace

import numpy as np

from priora.data.arrays import Floats, Mask
from priora.data.interactions import Tags
from priora.scoring.embeddings import Embeddings
from priora.scoring.factor_model import FactorModel, Side
from priora.scoring.prior import Prior
from priora_trainer.dataset import Dataset, Matrix
from priora_trainer.features.tag_shares import tag_shares
from priora_trainer.kernels.tag_weights import draw_tag_weights
from priora_trainer.kernels.vectors import aligned_zeros, padded

_PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1)
_SWEEPS_FOR_EACH_PENALTY, _FINAL_SWEEPS = 3, 6
_LEFT_OUT = 0.2
# A tag should stand for the items that people take up, more than for those that nobody does.
_ITEM_EMPHASIS = 0.35

# A regression shrinks towards the ordinary, and nothing ordinary is in a top ten. So items' weights are
# stretched until new items reach the top of lists nearly this often, relative to established ones.
_EXPOSURE = 0.5
_TOP_OF_A_LIST = 0.02
_STRETCHES = np.geomspace(1, 3, 12).tolist()
_SAMPLED_USERS, _SAMPLED_ITEMS = 128, 1024


def with_tag_priors(model: FactorModel, dataset: Dataset) -> FactorModel:
    """The model as it was, unless it is a personal ranking model and `dataset`, which it fits, has tags."""
    if model.target != "ranking" or model.users.rule is None:
        return model
    users, items = model.users, model.items
    if len(dataset.user_tags.tag_index):
        users = replace(users, prior=_regress(users, dataset.user_tags, emphasis=0)[0])
    if len(dataset.item_tags.tag_index):
        prior, guesses = _regress(items, dataset.item_tags, _ITEM_EMPHASIS)
        weights = Embeddings(prior.weights.factors * _stretch(model, guesses))
        items = replace(items, prior=replace(prior, weights=weights))
    return replace(model, users=users, items=items)


def _regress(side: Side, tags: Tags, emphasis: float) -> tuple[Prior, Floats]:
    """The prior, and how far from its base it put the tagged rows that it had not seen."""
    used, by_row = tag_shares(tags)
    importance = np.maximum(side.counts, 1) ** emphasis
    importance = (importance / importance.mean()).astype(np.float32)
    base = side.prior.base.factors
    ridge = _Ridge(by_row, side.factors - base, importance)

    left_out = (np.random.default_rng(0).random(len(by_row)) < _LEFT_OUT) & (by_row.counts > 0)
    penalty, guesses = ridge.choose_penalty(left_out)
    weights = ridge.solve(np.ones(len(by_row), bool), penalty, _FINAL_SWEEPS)
    return Prior(side.prior.base, tags.names.take(used), Embeddings(weights.copy())), guesses


class _Ridge:
    """Coordinate descent, in which every solution starts from the one before."""

    def __init__(self, by_row: Matrix, targets: Floats, importance: Floats) -> None:
        self._shares, self._by_tag = by_row.to_scipy(), by_row.transposed()
        self._targets, self._importance = targets, importance
        self._weights = aligned_zeros(by_row.columns, padded(targets.shape[1]))
        self._residuals = aligned_zeros(len(by_row), padded(targets.shape[1]))

    def choose_penalty(self, left_out: Mask) -> tuple[float, Floats]:
        """Relax the penalty while that helps the rows left out. Returns it, and its guesses for them."""
        shares, targets = self._shares[left_out], self._targets[left_out]
        least, chosen = np.inf, (_PENALTIES[0], targets)
        for penalty in _PENALTIES:
            guesses = shares @ self.solve(~left_out, penalty, _SWEEPS_FOR_EACH_PENALTY)
            error = self._importance[left_out] @ np.square(guesses - targets).sum(axis=1)
            if error > least:
                break
            least, chosen = error, (penalty, guesses)
        return chosen

    def solve(self, rows: Mask, penalty: float, sweeps: int) -> Floats:
        cells, width, scale = self._by_tag, self._targets.shape[1], np.sqrt(self._importance * rows)
        self._residuals[:, :width] = scale[:, None] * (
            self._targets - (self._shares @ self._weights)[:, :width]
        )
        shares, penalties = cells.values * scale[cells.indices], np.full(len(cells), penalty, np.float32)
        # A Gibbs draw without its noise is a step of coordinate descent.
        no_noise = np.zeros(self._weights.shape, np.float32)
        for _ in range(sweeps):
            draw_tag_weights(
                cells.indptr, cells.indices, shares, penalties, no_noise, self._weights, self._residuals
            )
        return self._weights[:, :width]


def _stretch(model: FactorModel, guesses: Floats) -> float:
    if not len(guesses):
        return 1.0
    random = np.random.default_rng(0)
    users = random.choice(model.users.factors, _SAMPLED_USERS)
    established = users @ random.choice(model.items.factors, _SAMPLED_ITEMS).T
    needed = np.quantile(established, 1 - _TOP_OF_A_LIST, axis=1, keepdims=True)
    needed -= users @ model.items.prior.base.factors.T
    gained = users @ random.choice(guesses, _SAMPLED_ITEMS).T
    modest = (x for x in _STRETCHES if (x * gained > needed).mean() <= _EXPOSURE * _TOP_OF_A_LIST)
    return float(max(modest, default=1.0))
