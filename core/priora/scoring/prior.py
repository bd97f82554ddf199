"""Where a user or an item is expected to lie before any interaction."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from priora.data.vocabulary import Vocabulary
from priora.scoring.embeddings import Embeddings


@dataclass(frozen=True, eq=False)
class Prior:
    """A mean that is linear in the tags: `base` plus the weights of the k known tags, over √k."""

    base: Embeddings  # one row
    tags: Vocabulary
    weights: Embeddings  # one row for each tag

    @classmethod
    def untagged(cls, base: Embeddings) -> "Prior":
        return cls(base, Vocabulary.of(), base.take(slice(0)))

    def mean(self, tags: Iterable[str] = ()) -> Embeddings:
        known = {row for row in map(self.tags.row, tags) if row is not None}
        if not known:
            return self.base
        weights, scale = self.weights.take(np.array(sorted(known))), len(known) ** -0.5
        factors = self.base.factors + scale * weights.factors.sum(axis=0)
        if self.base.draws is None or weights.draws is None:
            return Embeddings(factors)
        return Embeddings(factors, self.base.draws + scale * weights.draws.sum(axis=0))
