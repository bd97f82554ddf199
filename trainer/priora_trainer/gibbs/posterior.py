"""What is kept of the chains: the mean of every prediction, and a few whole draws for its uncertainty.

With biases, a user is laid out as (factors, bias, 1) and an item as (factors, 1, bias), so that their product
is the prediction. Under a side's embeddings come its prior's: the mean, then each tag's weights.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from priora.data.arrays import Floats, Ints
from priora.data.interactions import Tags
from priora.data.paging import paged_runs
from priora.data.vocabulary import Vocabulary
from priora.scoring.embeddings import Embeddings
from priora.scoring.factor_model import FactorModel, Side
from priora.scoring.fold_in.gaussian import GaussianRule
from priora.scoring.prior import Prior
from priora_trainer.dataset import Dataset
from priora_trainer.execution.partitions import (
    Distributed,
    Parts,
    each,
    room_for_results,
    runs_of,
    spread,
    stored,
    total,
)
from priora_trainer.execution.threads import Workers
from priora_trainer.gibbs.chain import Chain, ChainSide
from priora_trainer.gibbs.mean_product import MeanProduct, least_squares

# A large model stores fewer draws than it is asked for, but not so few that their variance says nothing.
_BYTES_OF_DRAWS = 256 << 20
_MIN_DRAWS = 8
# The share of the coming ratings that is taken to be for items that are released after the fit.
_SHARE_OF_RELEASES = 0.03


class Posterior:
    """Accumulates `states` states of the chains, and stores at most `draws` of them, evenly spaced, whole."""

    def __init__(self, data: Dataset, chain: Chain, workers: Workers, seed: int, states: int, draws: int):
        self._scaling, self._workers, self._seed = chain.scaling, workers, seed
        self._users = _SideDraws(data.users, data.user_tags, data.user_counts, chain.users, bias_last=False)
        self._items = _SideDraws(data.items, data.item_tags, data.item_counts, chain.items, bias_last=True)
        affordable = _BYTES_OF_DRAWS // (self._users.bytes_of_a_draw + self._items.bytes_of_a_draw)
        draws = min(draws, states, max(affordable, _MIN_DRAWS))
        self._to_store = set(np.linspace(0, states - 1, draws).round().tolist())
        for side in self._users, self._items:
            side.reserve(draws)
        self._mean = MeanProduct(self._users.own_weights, self._items.own_weights, workers)
        self._newcomer_weights = _newcomer_weights(data.item_counts)
        self._own_newcomer_weights = chain.items.blocks.spread(self._newcomer_weights)
        self._noises: list[float] = []
        self._wait: Callable[[], None] = lambda: None

    def add(self, chain: Chain) -> None:
        """Copy the chain's state. In a local run, another thread takes it in while the chain moves on."""
        self._wait()
        users, items = chain.users, chain.items
        average = total(np.matmul, self._own_newcomer_weights, items.rows)
        item_mean = items.population.weighted_mean(average, self._newcomer_weights)
        states = self._users.read(users, users.population.mean), self._items.read(items, item_mean)
        self._noises.append(chain.noise * self._scaling.scale)
        if isinstance(users.rows, Distributed):
            self._take_in(*states)
        else:
            self._wait = self._workers.start(partial(self._take_in, *states))

    def _take_in(self, users: Parts[Floats], items: Parts[Floats]) -> None:
        self._mean.add(users, items)
        if len(self._noises) - 1 in self._to_store:
            # The users carry the ratings' units.
            self._users.store(users, self._scaling.scale, self._scaling.offset)
            self._items.store(items, 1, 0)

    def checkpoint(self) -> None:
        self._wait()
        self._mean.checkpoint()

    def model(self) -> FactorModel:
        """The model of the states so far: their mean as its factors, with the stored draws beside it."""
        self._wait()
        users, items, scale = self._users, self._items, self._scaling.scale
        user_factors, item_factors = self._mean.factors()
        user_loadings = users.loadings(user_factors, self._workers) / scale
        item_loadings = items.loadings(item_factors, self._workers)
        user_factors *= scale
        noises = np.array([noise for state, noise in enumerate(self._noises) if state in self._to_store])
        rng = np.random.default_rng(self._seed)
        user_side = users.side(user_factors, self._scaling.offset, users.rule(noises, item_loadings, rng))
        item_side = items.side(item_factors, 1, items.rule(noises, user_loadings, rng))
        return FactorModel("rating", user_side, item_side, float(np.sqrt(np.mean(np.square(self._noises)))))


def _newcomer_weights(counts: Ints) -> Floats:
    """How much each item counts towards the mean of an item that the fit has not seen. The weights sum to 1.

    A release is like the items that get the ratings. An item that merely had no rating yet is like those with
    one, and gets about as many ratings as they did (Good–Turing). On sparse data most are of that kind.
    """
    weights = _SHARE_OF_RELEASES * counts + (counts == 1)
    shares: Floats = (weights / weights.sum()).astype(np.float32)
    return shares


class _Layout(NamedTuple):
    """Where a chain's coordinates go among the columns of a draw."""

    factors: int
    bias: Ints  # its column, if there is one

    @property
    def width(self) -> int:
        return self.factors + 2 * len(self.bias)

    def of(self, embeddings: Floats, under: Floats, constant: float = 1) -> Floats:
        """Embeddings in these columns, above some more rows. `constant` meets the other side's bias."""
        count, factors = len(embeddings), self.factors
        rows = np.empty((count + len(under), self.width), np.float32)
        rows[:count, :factors], rows[:count, factors:] = embeddings[:, :factors], constant
        rows[:count, self.bias] = embeddings[:, factors : factors + len(self.bias)]
        rows[count:] = under
        return rows


class _SideDraws:
    """One side's stored draws, in the layout of the model. The prior's rows go with the last partition."""

    def __init__(self, ids: Vocabulary, tags: Tags, counts: Ints, side: ChainSide, bias_last: bool) -> None:
        self._ids, self._tags, self._counts = ids, tags.names.take(side.population.tags), counts
        self._learned = np.array([*range(side.factors), side.factors + bias_last][: side.size])
        self._layout = _Layout(side.factors, self._learned[side.factors :])
        # The mean prediction is kept best where the ratings are.
        weights = np.pad(self._counts + 1, (0, 1 + len(self._tags)))
        self._weights: Floats = (weights / weights.sum()).astype(np.float32)
        shares = np.split(self._weights, [rows.start for rows in side.blocks.rows[1:]])
        self.own_weights: Parts[Floats] = stored(spread(shares, side.rows))
        self.bytes_of_a_draw = self._weights.nbytes * self._layout.width
        self._precisions: list[Floats] = []

    def reserve(self, draws: int) -> None:
        self._draws = room_for_results(self.own_weights, len(self._weights), draws, self._layout.width)

    def read(self, side: ChainSide, mean: Floats) -> Parts[Floats]:
        """A copy of the chain's current state."""
        self._latest_precision, layout = side.population.marginal_precision(), self._layout
        none = np.empty((0, layout.width), np.float32)
        prior = layout.of(mean[None], layout.of(side.population.weights, none, constant=0))
        return each(layout.of, side.rows, spread([none] * (len(side.blocks.rows) - 1) + [prior], side.rows))

    def store(self, state: Parts[Floats], scale: float, offset: float) -> None:
        """Keep the latest state that was read as a draw, in the ratings' own units."""
        draw, start = self._draws[:, len(self._precisions)], 0
        for run in runs_of(state)[1]:
            own = draw[start : start + len(run)]
            for rows in paged_runs(own):
                np.multiply(run[rows], scale, out=own[rows])
                own[: max(len(self._ids) + 1 - start, 0)][rows, self._layout.bias] += offset
            start += len(run)
        self._precisions.append(self._latest_precision / scale**2)

    def loadings(self, factors: Floats, workers: Workers) -> Floats:
        """Each column of each draw as a linear combination of the mean's: (draws, columns, factors)."""
        draws = self._stored()
        loadings = least_squares(factors, draws.reshape(len(draws), -1), self._weights, workers)
        return np.pad(loadings, [(0, 1), (0, 0)]).T.reshape(*draws.shape[1:], -1)

    def rule(self, noises: Floats, other_loadings: Floats, rng: np.random.Generator) -> GaussianRule:
        """The fold-in rule, which holds this side's precision and the noise of each stored draw."""
        normals = rng.standard_normal((len(noises), len(self._learned)))
        projections = np.ascontiguousarray(other_loadings[:, self._learned])
        return GaussianRule(self._learned, np.array(self._precisions), noises, normals, projections)

    def side(self, factors: Floats, constant: float, rule: GaussianRule) -> Side:
        """This side of the model, from the factors of its embeddings and, under them, of its prior."""
        count = len(self._ids)
        # The ratings' mean has a last column to itself, where it costs the others no precision.
        kept = Embeddings(np.pad(factors, [(0, 0), (0, 1)]), self._stored())
        kept.factors[: count + 1, -1] = constant
        prior = Prior(kept.take(slice(count, count + 1)), self._tags, kept.take(slice(count + 1, None)))
        return Side(self._ids, kept.take(slice(count)), self._counts, prior, rule)

    def _stored(self) -> Floats:
        # This copies while there are draws to come, and only then.
        return np.ascontiguousarray(self._draws[:, : len(self._precisions)])
