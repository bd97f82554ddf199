"""The state of one Markov chain, with a draw from each of its conditionals."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from priora.data.arrays import Floats, Ints
from priora_trainer.execution.blocks import Blocks
from priora_trainer.gibbs.population import Population
from priora_trainer.gibbs.scales import CAUCHY_SCALE, draw_variance
from priora_trainer.kernels.gaussian_rows import Regression, draw_block
from priora_trainer.kernels.normals import standard_normals
from priora_trainer.kernels.vectors import aligned_zeros, padded

# Each draw of a row leans away from the one before it (Adler 1981). The posterior is the same, and its mean
# is found in fewer sweeps.
_OVERRELAXATION = -0.6
# As a share of the ratings' spread. Below it, float32 could not tell a squared error from its rounding.
_LEAST_NOISE = 0.01
_FIRST_NOISE = 0.5
_FIRST_BIAS = 0.3


@dataclass(frozen=True)
class Units:
    """The chain sees a rating as (rating − offset) / scale."""

    offset: float
    scale: float
    spread: float  # the root mean square of what it sees

    @classmethod
    def of(cls, ratings: Floats, standardise: bool) -> "Units":
        offset = float(ratings.mean(dtype=np.float64)) if standardise else 0.0
        parts = np.array_split(ratings, len(ratings) // (1 << 16) + 1)  # float64, without a copy of them all
        spread = (sum(np.square(part - np.float64(offset)).sum() for part in parts) / len(ratings)) ** 0.5
        spread = float(spread) or 1.0
        return cls(offset, spread, 1.0) if standardise else cls(0.0, 1.0, spread)


class Half:
    """The users or the items: a row for each, of factors and then any bias, and their population."""

    def __init__(self, blocks: Blocks, population: Population, spreads: Floats, rng: Generator) -> None:
        """Each factor starts with its own one of the `spreads`."""
        self.blocks, self.factors, self.population, self.rng = blocks, len(spreads), population, rng
        count, size = population.shifts.shape
        self.padded = aligned_zeros(count, padded(size))
        self.rows = self.padded[:, :size]
        self.rows[:] = standard_normals(rng, count, size)
        self.rows *= np.append(spreads, _FIRST_BIAS)[:size]

    @property
    def biases(self) -> Floats:
        has_biases = self.rows.shape[1] > self.factors
        return self.rows[:, self.factors] if has_biases else np.zeros(len(self.rows), np.float32)

    def draw_population(self) -> None:
        self.population.draw(self.padded, self.rng)


@dataclass(eq=False)
class Chain:
    users: Half
    items: Half
    units: Units
    ratings: int
    rng: Generator
    noise_scale: float = CAUCHY_SCALE

    def __post_init__(self) -> None:
        self.noise = _FIRST_NOISE * self.units.spread
        self.sweeps = 0

    def draw_rows(self, half: Half, given: Half) -> float:
        """Returns the squared error, over all ratings, of the new rows."""
        shared = Regression(
            others=given.padded,
            factors=half.factors,
            baselines=self.units.offset + self.units.scale * given.biases,
            scale=self.units.scale,
            precision=half.population.precision,
            noise=self.noise,
            # Far from the posterior, as at the start, leaning away would only overshoot.
            correlation=_OVERRELAXATION if self.sweeps > 3 else 0.0,
            seed=int(self.rng.integers(1 << 63)),
        )
        return half.blocks.update(draw_block, shared, half.rows, half.population.shifts)

    def draw_noise(self, squared_error: float) -> None:
        variance = draw_variance(self.noise**2, squared_error, self.ratings, self.rng, self.noise_scale)
        self.noise = max(variance, (_LEAST_NOISE * self.units.spread) ** 2) ** 0.5
        self.sweeps += 1

    def predictions(self, users: Ints, items: Ints) -> Floats:
        factors = slice(self.users.factors)
        products: Floats = np.vecdot(self.users.rows[users, factors], self.items.rows[items, factors])
        return products + self.users.biases[users] + self.items.biases[items]
