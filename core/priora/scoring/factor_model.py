"""The one type that every algorithm produces and the service consumes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from priora.data.arrays import Floats, Ints, Target
from priora.data.vocabulary import Vocabulary
from priora.scoring.calibration import Calibration
from priora.scoring.embeddings import Embeddings, Observations
from priora.scoring.fold_in import FoldInRule
from priora.scoring.prior import Prior


@dataclass(frozen=True, eq=False)
class Side:
    """The users, or the items, that a model was trained on."""

    ids: Vocabulary
    embeddings: Embeddings
    counts: Ints  # how many of the other side each was trained with
    prior: Prior
    rule: FoldInRule | None  # None where feedback changes nothing, as for a user under popularity

    @property
    def factors(self) -> Floats:
        return self.embeddings.factors

    def observations(self, index: Ints, values: Floats) -> Observations:
        """Feedback on, or from, these trained rows."""
        return Observations(self.embeddings.take(index), index, values)


@dataclass(frozen=True, eq=False)
class FactorModel:
    target: Target
    users: Side
    items: Side
    noise: float | None = None  # the standard deviation of a rating about its score
    calibration: Calibration = field(default_factory=Calibration)

    def fold_in_user(self, observations: Observations | None = None, tags: Iterable[str] = ()) -> Embeddings:
        """Fold in a user from their whole history and their tags, either of which may be missing."""
        return _place(self.users, self.items, observations, tags)

    def fold_in_item(self, observations: Observations | None = None, tags: Iterable[str] = ()) -> Embeddings:
        return _place(self.items, self.users, observations, tags)


def _place(side: Side, other: Side, observations: Observations | None, tags: Iterable[str]) -> Embeddings:
    prior_mean = side.prior.mean(tags)
    if side.rule is None:
        return prior_mean
    if observations is None:
        observations = other.observations(np.empty(0, np.int32), np.empty(0, np.float32))
    return side.rule.fold_in(observations, prior_mean, other.embeddings)
