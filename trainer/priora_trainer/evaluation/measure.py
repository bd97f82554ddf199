"""A metric's value together with its uncertainty."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from priora.data.arrays import Floats, Ints

_RESAMPLES = 200


@dataclass(frozen=True, eq=False)
class Measure:
    """A mean, kept as one total and one count for each user, since users are what varies independently."""

    totals: Floats
    counts: Floats
    root: bool = False  # the figure is the square root of the mean

    @classmethod
    def per_user(cls, values: Floats) -> "Measure":
        """The mean of one value for each user."""
        return cls(values, np.ones(len(values)))

    @classmethod
    def by_user(cls, values: Floats, user_index: Ints, root: bool = False) -> "Measure":
        """The mean of all the values, of which a user may have many."""
        counts = np.bincount(user_index).astype(float)
        return cls(np.bincount(user_index, values).astype(float)[counts > 0], counts[counts > 0], root)

    @property
    def value(self) -> float:
        return self._of(slice(None))

    @cached_property
    def resampled(self) -> Floats:
        """Bootstrap replicates. Measures of the same users resample alike, so their replicates are paired."""
        rng, users = np.random.default_rng(0), len(self.totals)
        return np.array([self._of(rng.integers(users, size=users)) for _ in range(_RESAMPLES)])

    def interval(self) -> tuple[float, float]:
        """The central 95% of the bootstrap replicates."""
        lower, upper = np.quantile(self.resampled, [0.025, 0.975])
        return float(lower), float(upper)

    def _of(self, users: Ints | slice) -> float:
        mean = float(self.totals[users].sum() / self.counts[users].sum())
        return float(np.sqrt(mean)) if self.root else mean


@dataclass(frozen=True)
class Lift:
    """How far one model is ahead of another on the same users, as a share of the larger figure."""

    share: float  # negative when it is behind
    error: float  # the standard error of `share`
    scale: float = 1.0  # the larger figure

    @classmethod
    def of(cls, model: Measure, over: Measure) -> "Lift":
        """The lift of `model` over `over`. Less is better for a root, since the only one is RMSE."""
        scale = max(model.value, over.value) or 1.0
        ahead = (over.value - model.value if model.root else model.value - over.value) / scale
        return cls(ahead, float(np.std(model.resampled - over.resampled) / scale), scale)
