"""Users or items as vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from priora.data.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A vector for each of some users or items. A score is the dot product of a user's and an item's.

    Biases and scale are among the columns. Draw s of a user times draw s of an item is one posterior draw of
    that score. Draws need not share their axes with each other or with `factors`.
    """

    factors: Floats  # float32 (rows, width)
    draws: Floats | None = None  # (rows, draws, width of a draw); None unless the model is Bayesian

    def __len__(self) -> int:
        return len(self.factors)

    def take(self, rows: Ints | slice) -> "Embeddings":
        return Embeddings(self.factors[rows], None if self.draws is None else self.draws[rows])

    @classmethod
    def stack(cls, parts: Sequence["Embeddings"]) -> "Embeddings":
        draws = [part.draws for part in parts if part.draws is not None]
        return cls(np.concatenate([part.factors for part in parts]), np.concatenate(draws) if draws else None)


class Observations(NamedTuple):
    """The input of a fold-in: one user's feedback on items, or one item's from users. It may be empty."""

    embeddings: Embeddings  # of those on the other side
    values: Floats  # ratings or weights, as in `Feedback`
