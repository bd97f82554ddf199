"""What is kept of the chains: the mean of every prediction, and a few whole draws for its uncertainty.

With biases, a user is laid out as (factors, bias, 1) and an item as (factors, 1, bias), so that their product
is the prediction. Under a side's rows come those of its prior: the mean, then each tag's weights.
"""

import numpy as np

from priora.model.arrays import Floats, Ints
from priora.model.factor_model import FactorModel, Side
from priora.model.fold_in import GaussianRule
from priora.model.interactions import Tags
from priora.model.prior import Prior
from priora.model.rows import Rows
from priora.model.vocabulary import Vocabulary
from priora_trainer.dataset import Dataset
from priora_trainer.gibbs.chain import Chain, Half
from priora_trainer.gibbs.mean_product import MeanProduct, coefficients

# A large model stores fewer draws than it is asked for, but not so few that their variance says nothing.
_BYTES_OF_DRAWS = 256 << 20
_FEWEST_DRAWS = 8


class Posterior:
    def __init__(self, chain: Chain, states: int, draws: int, seed: int) -> None:
        """Ready for `states` calls of `add`, of which at most `draws`, evenly spaced, are stored whole."""
        self._units, self._seed = chain.units, seed
        self._users = _KeptSide(chain.users, chain.users.factors, chain.units.scale, chain.units.offset)
        self._items = _KeptSide(chain.items, chain.items.factors + 1, 1, 0)
        affordable = _BYTES_OF_DRAWS // (self._users.latest.nbytes + self._items.latest.nbytes)
        draws = min(draws, states, max(affordable, _FEWEST_DRAWS))
        self._to_store = set(np.linspace(0, states - 1, draws).round().tolist())
        for side in self._users, self._items:
            side.reserve(draws)
        self._mean = MeanProduct(len(chain.users.rows), len(chain.items.rows))
        self._noises: list[float] = []
        self._stored_noises: list[float] = []

    def add(self, chain: Chain) -> None:
        self._mean.add(self._users.read(chain.users), self._items.read(chain.items))
        noise = chain.noise * self._units.scale
        if len(self._noises) in self._to_store:
            self._users.store(chain.users)
            self._items.store(chain.items)
            self._stored_noises.append(noise)
        self._noises.append(noise)

    def model(self, dataset: Dataset) -> FactorModel:
        user_axes, item_axes = self._mean.factors()
        noises, rng = np.array(self._stored_noises), np.random.default_rng(self._seed)
        users = self._users.side(
            dataset.users,
            dataset.user_tags,
            dataset.by_user.counts,
            self._users.with_offset(user_axes, self._units.offset),
            self._users.rule(noises, self._items.on_axes(item_axes), rng),
        )
        items = self._items.side(
            dataset.items,
            dataset.item_tags,
            dataset.by_item.counts,
            self._items.with_offset(item_axes, 1),
            self._items.rule(noises, self._users.on_axes(user_axes), rng),
        )
        return FactorModel("rating", users, items, float(np.sqrt(np.mean(np.square(self._noises)))))


class _KeptSide:
    """One side's draws. The users' are stored in the ratings' own units, by `scale` and `offset`."""

    def __init__(self, half: Half, bias_column: int, scale: float, offset: float) -> None:
        self._count, size = half.rows.shape
        self._factors, self._tags = half.factors, half.population.tags
        self._scale, self._offset = scale, offset
        self._learned = np.array([*range(half.factors), bias_column][:size])
        self._bias = self._learned[half.factors :]
        self.latest = np.zeros((self._count + 1 + len(self._tags), size + len(self._bias)), np.float32)
        self.latest[: self._count + 1, half.factors :] = 1
        self._precisions: list[Floats] = []

    def reserve(self, draws: int) -> None:
        self._draws = np.empty((len(self.latest), draws, self.latest.shape[1]), np.float32)

    def read(self, half: Half) -> Floats:
        parts = half.rows, half.population.mean[None], half.population.weights
        for target, part in zip(np.split(self.latest, [self._count, self._count + 1]), parts, strict=True):
            target[:, : self._factors] = part[:, : self._factors]
            target[:, self._bias] = part[:, self._factors :]
        return self.latest

    def store(self, half: Half) -> None:
        draw = np.multiply(self.latest, self._scale, out=self._draws[:, len(self._precisions)])
        draw[: self._count + 1, self._bias] += self._offset
        self._precisions.append(half.population.precision / self._scale**2)

    def with_offset(self, axes: Floats, constant: float) -> Floats:
        """The ratings' mean has a column to itself, where it costs the others no precision."""
        column = constant * (np.arange(len(axes)) <= self._count)
        return np.concatenate([axes * self._scale, column[:, None]], axis=1, dtype=np.float32)

    def on_axes(self, axes: Floats) -> Floats:
        """Each column of each draw as a mix of this side's factors: (draws, columns, factors)."""
        draws = self._stored()[: self._count]
        mix = coefficients(axes[: self._count], draws.reshape(self._count, -1)) / self._scale
        return np.pad(mix, [(0, 1), (0, 0)]).T.reshape(*draws.shape[1:], -1)

    def rule(self, noises: Floats, others_on_axes: Floats, rng: np.random.Generator) -> GaussianRule:
        normals = rng.standard_normal((len(noises), len(self._learned)))
        projections = np.ascontiguousarray(others_on_axes[:, self._learned])
        return GaussianRule(self._learned, np.array(self._precisions), noises, normals, projections)

    def side(self, ids: Vocabulary, tags: Tags, counts: Ints, factors: Floats, rule: GaussianRule) -> Side:
        kept, prior_row = Rows(factors, self._stored()), self._count
        base, weights = kept.take(slice(prior_row, prior_row + 1)), kept.take(slice(prior_row + 1, None))
        prior = Prior(base, tags.names.take(self._tags), weights)
        return Side(ids, kept.take(slice(prior_row)), counts, prior, rule)

    def _stored(self) -> Floats:
        # This copies while there are draws to come, and only then.
        return np.ascontiguousarray(self._draws[:, : len(self._precisions)])
