"""Users or items as points in a model's space."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from priora.data.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A user's score for an item is the product of their factors; biases and scale are among the columns.

    Draw s of a user times draw s of an item is one posterior draw of that score. Draws need not share
    their axes with each other or with `factors`.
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


@dataclass(frozen=True, eq=False)
class Observations:
    """One user's feedback on items, or one item's from users. It may be empty."""

    embeddings: Embeddings  # those on the other side
    index: Ints  # the row of each in the model, or -1 for one that arrived after training
    values: Floats  # ratings or weights, as in `Feedback`
