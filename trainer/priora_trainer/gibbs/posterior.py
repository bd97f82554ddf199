"""What is kept of the chains: the mean of every prediction, and a few whole draws for its uncertainty.

With biases, a user is laid out as (factors, bias, 1) and an item as (factors, 1, bias), so that their product
is the prediction. Under a side's rows come those of its prior: the mean, then each tag's weights.
"""

import numpy as np

from priora.data.arrays import Floats
from priora.data.interactions import Tags
from priora.data.vocabulary import Vocabulary
from priora.scoring.embeddings import Embeddings
from priora.scoring.factor_model import FactorModel, Side
from priora.scoring.fold_in.gaussian import GaussianRule
from priora.scoring.prior import Prior
from priora_trainer.dataset import Dataset, Matrix
from priora_trainer.execution.threads import Workers
from priora_trainer.gibbs.chain import Chain, Half
from priora_trainer.gibbs.mean_product import MeanProduct, coefficients

# A large model stores fewer draws than it is asked for, but not so few that their variance says nothing.
_BYTES_OF_DRAWS = 256 << 20
_FEWEST_DRAWS = 8


class Posterior:
    def __init__(
        self, dataset: Dataset, chain: Chain, workers: Workers, seed: int, states: int, draws: int
    ) -> None:
        """Ready for `states` calls of `add`, of which at most `draws`, evenly spaced, are stored whole."""
        self._units, self._workers, self._seed = chain.units, workers, seed
        self._users = _KeptSide(
            dataset.users, dataset.user_tags, dataset.by_user, chain.users, bias_last=False
        )
        self._items = _KeptSide(
            dataset.items, dataset.item_tags, dataset.by_item, chain.items, bias_last=True
        )
        affordable = _BYTES_OF_DRAWS // (self._users.latest.nbytes + self._items.latest.nbytes)
        draws = min(draws, states, max(affordable, _FEWEST_DRAWS))
        self._to_store = set(np.linspace(0, states - 1, draws).round().tolist())
        for side in self._users, self._items:
            side.reserve(draws)
        self._mean = MeanProduct(self._users.weights, self._items.weights, workers)
        self._noises: list[float] = []

    def add(self, chain: Chain) -> None:
        users, items = chain.users, chain.items
        # Most items are obscure and worse liked, so a new one is taken to be like those that get the ratings.
        usual_item = items.population.mean_among(items.rows, self._items.weights[: len(items.rows)])
        self._mean.add(self._users.read(users, users.population.mean), self._items.read(items, usual_item))
        if len(self._noises) in self._to_store:
            # The users carry the ratings' units.
            self._users.store(users, self._units.scale, self._units.offset)
            self._items.store(items, 1, 0)
        self._noises.append(chain.noise * self._units.scale)

    def model(self) -> FactorModel:
        users, items, scale = self._users, self._items, self._units.scale
        user_axes, item_axes = self._mean.factors()
        user_mixes, item_mixes = (
            users.mixes(user_axes, self._workers) / scale,
            items.mixes(item_axes, self._workers),
        )
        user_axes *= scale
        noises = np.array([noise for state, noise in enumerate(self._noises) if state in self._to_store])
        rng = np.random.default_rng(self._seed)
        return FactorModel(
            "rating",
            users.side(user_axes, self._units.offset, users.rule(noises, item_mixes, rng)),
            items.side(item_axes, 1, items.rule(noises, user_mixes, rng)),
            float(np.sqrt(np.mean(np.square(self._noises)))),
        )


class _KeptSide:
    def __init__(self, ids: Vocabulary, tags: Tags, cells: Matrix, half: Half, bias_last: bool) -> None:
        self._ids, self._tags, self._counts = ids, tags.names.take(half.population.tags), cells.counts
        self._factors, size = half.factors, half.rows.shape[1]
        self._learned = np.array([*range(half.factors), half.factors + bias_last][:size])
        self._bias = self._learned[half.factors :]
        self.latest = np.zeros((len(ids) + 1 + len(self._tags), size + len(self._bias)), np.float32)
        self.latest[: len(ids) + 1, half.factors :] = 1
        # The mean prediction is kept best where the ratings are.
        weights = np.pad(self._counts + 1, (0, 1 + len(self._tags)))
        self.weights: Floats = (weights / weights.sum()).astype(np.float32)
        self._precisions: list[Floats] = []

    def reserve(self, draws: int) -> None:
        self._draws = np.empty((len(self.latest), draws, self.latest.shape[1]), np.float32)

    def read(self, half: Half, mean: Floats) -> Floats:
        targets = np.split(self.latest, [len(self._ids), len(self._ids) + 1])
        for target, rows in zip(targets, [half.rows, mean[None], half.population.weights], strict=True):
            target[:, : self._factors] = rows[:, : self._factors]
            target[:, self._bias] = rows[:, self._factors :]
        return self.latest

    def store(self, half: Half, scale: float, offset: float) -> None:
        draw = np.multiply(self.latest, scale, out=self._draws[:, len(self._precisions)])
        draw[: len(self._ids) + 1, self._bias] += offset
        self._precisions.append(half.population.precision / scale**2)

    def mixes(self, axes: Floats, workers: Workers) -> Floats:
        """Each column of each draw as a mix of this side's factors: (draws, columns, factors)."""
        draws = self._stored()
        mixes = coefficients(axes, draws.reshape(len(draws), -1), self.weights, workers)
        return np.pad(mixes, [(0, 1), (0, 0)]).T.reshape(*draws.shape[1:], -1)

    def rule(self, noises: Floats, others_mixes: Floats, rng: np.random.Generator) -> GaussianRule:
        normals = rng.standard_normal((len(noises), len(self._learned)))
        projections = np.ascontiguousarray(others_mixes[:, self._learned])
        return GaussianRule(self._learned, np.array(self._precisions), noises, normals, projections)

    def side(self, axes: Floats, constant: float, rule: GaussianRule) -> Side:
        count = len(self._ids)
        # The ratings' mean has a last column to itself, where it costs the others no precision.
        kept = Embeddings(np.pad(axes, [(0, 0), (0, 1)]), self._stored())
        kept.factors[: count + 1, -1] = constant
        prior = Prior(kept.take(slice(count, count + 1)), self._tags, kept.take(slice(count + 1, None)))
        return Side(self._ids, kept.take(slice(count)), self._counts, prior, rule)

    def _stored(self) -> Floats:
        # This copies while there are draws to come, and only then.
        return np.ascontiguousarray(self._draws[:, : len(self._precisions)])
