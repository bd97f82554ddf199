"""The state of one Markov chain, with a draw from each of its conditionals."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from priora.data.arrays import Floats, Ints
from priora_trainer.blocks import Blocks
from priora_trainer.dataset import Dataset, Matrix
from priora_trainer.execution.arrays import aligned_zeros, padded
from priora_trainer.execution.partitions import Parts, each, inline, total
from priora_trainer.gibbs.population import Population
from priora_trainer.gibbs.scales import CAUCHY_SCALE, draw_variance
from priora_trainer.kernels.gaussian_rows import Regression, draw_block
from priora_trainer.kernels.randomness import standard_normals

# Each draw of an embedding is negatively correlated with the one before it (Adler 1981). The posterior is
# the same, and its mean is found in fewer sweeps.
_OVERRELAXATION = -0.6
# As a share of the ratings' RMS. Below it, float32 could not tell a squared error from its rounding.
_MIN_NOISE = 0.01
_INITIAL_NOISE = 0.5
_INITIAL_BIAS_STD = 0.3


@dataclass(frozen=True)
class RatingScale:
    """How ratings are standardised: the chain sees a rating as (rating − offset) / scale."""

    offset: float
    scale: float
    rms: float  # the root mean square of what it sees

    @classmethod
    def of(cls, dataset: Dataset, standardise: bool) -> "RatingScale":
        offset = dataset.mean_value if standardise else 0.0
        rms = (total(_squared_deviations, dataset.by_user, offset) / len(dataset)) ** 0.5
        rms = float(rms) or 1.0
        return cls(offset, rms, 1.0) if standardise else cls(0.0, 1.0, rms)


def _squared_deviations(cells: Matrix, offset: float) -> float:
    runs = np.array_split(cells.values, len(cells.values) // (1 << 16) + 1)  # float64, with no whole copy
    return sum(float(np.square(run - np.float64(offset)).sum()) for run in runs)


class ChainSide:
    """A chain's users or items: an embedding for each, of factors and then any bias, and their population.

    `rows` has the embeddings, padded, beside their blocks.
    """

    def __init__(self, blocks: Blocks, population: Population, stds: Floats, rng: Generator) -> None:
        """Start at random, with one standard deviation of `stds` for each factor."""
        self.blocks, self.factors, self.population, self.rng = blocks, len(stds), population, rng
        self.size = len(population.mean)
        self.design, self.features = blocks.spread(population.design), blocks.spread(population.features)
        start = standard_normals(rng, len(population.design), self.size)
        start *= np.append(stds, _INITIAL_BIAS_STD)[: self.size]
        self.restart(start)

    def restart(self, embeddings: Floats) -> None:
        self.rows: Parts[Floats] = each(_padded_copy, self.blocks.spread(embeddings))

    def take(self, index: Ints) -> tuple[Floats, Floats]:
        """The factors and the biases of some rows."""
        embeddings = self.blocks.take(self.rows, index)[:, : self.size]
        return embeddings[:, : self.factors], _biases(embeddings, self.factors)

    def draw_population(self) -> None:
        self.population.draw(self.rows, self.design, self.rng)


def _padded_copy(embeddings: Floats) -> Floats:
    rows = aligned_zeros(len(embeddings), padded(embeddings.shape[1]))
    rows[:, : embeddings.shape[1]] = embeddings
    return rows


def _biases(embeddings: Floats, factors: int) -> Floats:
    return embeddings[:, factors] if embeddings.shape[1] > factors else np.zeros(len(embeddings), np.float32)


@dataclass(eq=False)
class Chain:
    """One Markov chain: both sides' embeddings and populations, and the noise."""

    users: ChainSide
    items: ChainSide
    scaling: RatingScale
    rating_count: int
    rng: Generator
    noise_scale: float = CAUCHY_SCALE

    def __post_init__(self) -> None:
        self.noise = _INITIAL_NOISE * self.scaling.rms
        self.sweeps = 0

    def draw_embeddings(self, side: ChainSide, given: ChainSide) -> float:
        """Draw one side's embeddings given the other's. Return their squared error over all ratings."""
        regression = partial(
            Regression,
            factors=(factors := side.factors),
            scale=(scaling := self.scaling).scale,
            precision=side.population.precision,
            noise=self.noise,
            # Far from the posterior, as at the start, overrelaxation would only overshoot.
            correlation=_OVERRELAXATION if self.sweeps > 3 else 0.0,
            seed=int(self.rng.integers(1 << 62)),
        )
        size, shifts = given.size, inline(side.population.shifts(), side.design, side.features)

        def shared(others: Floats) -> Regression:
            return regression(
                others, baselines=scaling.offset + scaling.scale * _biases(others[:, :size], factors)
            )

        side.rows, error = side.blocks.update(draw_block, shared, given.rows, side.rows, shifts)
        return error

    def draw_noise(self, squared_error: float) -> None:
        """Draw σ given the squared error. This ends a sweep."""
        variance = draw_variance(self.noise**2, squared_error, self.rating_count, self.rng, self.noise_scale)
        self.noise = max(variance, (_MIN_NOISE * self.scaling.rms) ** 2) ** 0.5
        self.sweeps += 1

    def predictions(self, users: Ints, items: Ints) -> Floats:
        """The standardised rating that the current state predicts for each (user, item)."""
        user_factors, user_biases = self.users.take(users)
        item_factors, item_biases = self.items.take(items)
        products: Floats = np.vecdot(user_factors, item_factors)
        return products + user_biases + item_biases
