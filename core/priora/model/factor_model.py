"""The one type that every algorithm produces and the service consumes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from priora.model.arrays import Floats, Ints, Target
from priora.model.calibration import Calibration
from priora.model.fold_in import FoldInRule
from priora.model.prior import Prior
from priora.model.rows import Evidence, Rows
from priora.model.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Side:
    """The users, or the items, that a model was trained on."""

    ids: Vocabulary
    rows: Rows
    counts: Ints  # how many of the other side each was trained with
    prior: Prior
    rule: FoldInRule | None  # None where feedback changes nothing, as for a user under popularity

    def evidence(self, index: Ints, values: Floats) -> Evidence:
        """Feedback on, or from, these trained rows."""
        return Evidence(self.rows.take(index), index, values)


@dataclass(frozen=True, eq=False)
class FactorModel:
    target: Target
    users: Side
    items: Side
    noise: float | None = None  # the standard deviation of a rating about its score
    calibration: Calibration = field(default_factory=Calibration)

    def place_user(self, evidence: Evidence | None = None, tags: Iterable[str] = ()) -> Rows:
        """Fold in a user from their whole history and their tags, either of which may be missing."""
        return _place(self.users, self.items, evidence, tags)

    def place_item(self, evidence: Evidence | None = None, tags: Iterable[str] = ()) -> Rows:
        return _place(self.items, self.users, evidence, tags)


def _place(side: Side, other: Side, evidence: Evidence | None, tags: Iterable[str]) -> Rows:
    prior_mean = side.prior.mean(tags)
    if side.rule is None:
        return prior_mean
    if evidence is None:
        evidence = other.evidence(np.empty(0, np.int32), np.empty(0, np.float32))
    return side.rule.fold_in(evidence, prior_mean, other.rows)
