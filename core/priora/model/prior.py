"""Where a user or an item is expected to lie before any interaction."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from priora.model.rows import Rows
from priora.model.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Prior:
    """A mean that is linear in the tags: `base` plus the weights of the k known tags, over √k."""

    base: Rows  # one row
    tags: Vocabulary
    weights: Rows  # one row for each tag

    @classmethod
    def untagged(cls, base: Rows) -> "Prior":
        return cls(base, Vocabulary.of(), base.take(slice(0)))

    def mean(self, tags: Iterable[str] = ()) -> Rows:
        known = {row for row in map(self.tags.row, tags) if row is not None}
        if not known:
            return self.base
        weights, scale = self.weights.take(np.array(sorted(known))), len(known) ** -0.5
        factors = self.base.factors + scale * weights.factors.sum(axis=0)
        if self.base.draws is None or weights.draws is None:
            return Rows(factors)
        return Rows(factors, self.base.draws + scale * weights.draws.sum(axis=0))
