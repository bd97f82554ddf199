"""The one type that every algorithm produces and the recommender consumes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from priora.data.arrays import Floats, Ints
from priora.data.feedback import Target
from priora.data.vocabulary import Vocabulary
from priora.scoring.calibration import Calibration
from priora.scoring.embeddings import Embeddings, Observations
from priora.scoring.fold_in import FoldInRule
from priora.scoring.prior import Prior

_SAMPLED_ROWS = 4_096


@dataclass(frozen=True, eq=False)
class Side:
    """The users, or the items, that a model was trained on."""

    ids: Vocabulary
    embeddings: Embeddings
    counts: Ints  # how many of the other side each was trained with
    prior: Prior
    rule: FoldInRule | None  # None where feedback changes nothing, as for a user under popularity

    @classmethod
    def of(
        cls,
        ids: Vocabulary,
        factors: Floats,
        counts: Ints,
        mean: ArrayLike = 0,
        rule: FoldInRule | None = None,
    ) -> "Side":
        """A side with no posterior draws, whose prior is `mean` whatever the tags."""
        base = Embeddings(np.full((1, factors.shape[1]), mean, np.float32))
        return cls(ids, Embeddings(factors), counts, Prior(base, Vocabulary.of(), base.take(slice(0))), rule)

    @property
    def factors(self) -> Floats:
        return self.embeddings.factors

    @cached_property
    def centre(self) -> Floats:
        """The mean of a fixed sample of the factors. It is exact in a column that is constant."""
        mean: Floats = _sample(self.factors).mean(axis=0, dtype=np.float64).astype(np.float32)
        return mean

    @cached_property
    def covariance(self) -> Floats:
        """The covariance of the factors' columns, in the same sample."""
        centred = _sample(self.factors) - self.centre
        covariance: Floats = centred.T @ centred / len(centred)
        return covariance

    def observations(self, index: Ints, values: Floats) -> Observations:
        """Feedback on, or from, these trained rows."""
        return Observations(self.embeddings.take(index), values)


@dataclass(frozen=True, eq=False)
class FactorModel:
    """A fitted matrix factorization, with what it needs to score users and items that it has not seen."""

    target: Target
    users: Side
    items: Side
    noise: float | None = None  # the standard deviation of a rating about its score
    calibration: Calibration = field(default_factory=Calibration)

    @cached_property
    def latent_columns(self) -> Floats:
        """1 for each column of the factors but those of biases, which are constant on one side."""
        users, items = (np.ptp(_sample(side.factors), axis=0) > 0 for side in (self.users, self.items))
        return np.array(users & items, np.float32)

    def fold_in_user(self, observations: Observations | None = None, tags: Iterable[str] = ()) -> Embeddings:
        """A user's embedding from their whole history and their tags, either of which may be missing."""
        return _fold_in(self.users, self.items, observations, tags)

    def fold_in_item(self, observations: Observations | None = None, tags: Iterable[str] = ()) -> Embeddings:
        return _fold_in(self.items, self.users, observations, tags)


def _fold_in(side: Side, other: Side, observations: Observations | None, tags: Iterable[str]) -> Embeddings:
    if side.rule is None:
        return side.prior.mean(tags)
    observations = observations or other.observations(np.empty(0, np.int32), np.empty(0, np.float32))
    return side.rule.fold_in(observations, side.prior.mean(tags))


def _sample(rows: Floats) -> Floats:
    return rows[:: max(1, len(rows) // _SAMPLED_ROWS)]
