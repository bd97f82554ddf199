"""Where every item lies in a model's space, whether it was trained or has been placed since."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from priora.data.arrays import Floats, Ints, with_room
from priora.recommend.answers import Source
from priora.scoring.axes import mean_row, tastes
from priora.scoring.embeddings import Embeddings, Observations
from priora.scoring.factor_model import FactorModel
from priora.scoring.pruning import Bounds

_ROWS_AT_ONCE = 4_096
# In a smaller catalogue, the whole product is as quick as the bounds.
_FACTORS_WORTH_PRUNING = 2_000_000


@dataclass(frozen=True, slots=True)
class _Placement:
    tags: tuple[str, ...]  # those that the model knows
    refined: Embeddings | None = None


class Space:
    def __init__(self, model: FactorModel) -> None:
        self.revision = 0  # of the new items' places
        self._model = model
        self._trained = model.items.embeddings
        self._new_factors: Floats = np.zeros((0, self._trained.factors.shape[1]), np.float32)
        is_large = self._trained.factors.size > _FACTORS_WORTH_PRUNING
        self.bounds = Bounds(model.users.factors, self._trained.factors) if is_large else None
        self._placements: dict[int, _Placement] = {}
        # Draws are large and slow to make, so those of an item with no interactions are made when asked for.
        self._from_tags: Callable[[tuple[str, ...]], Embeddings] = lru_cache(2_048)(
            partial(model.fold_in_item, None)
        )

    @property
    def is_bayesian(self) -> bool:
        return self._trained.draws is not None

    def place(self, index: int, tags: Sequence[str], observations: Observations | None) -> None:
        prior = self._model.items.prior
        known = tuple(sorted({tag for tag in tags if tag in prior.tags}))
        placement = _Placement(
            known, None if observations is None else self._model.fold_in_item(observations, known)
        )
        if self._placement(index) == placement and index in self._placements:
            return
        self.make_room(index + 1)
        self._new_factors[index - len(self._trained)] = (placement.refined or prior.mean(known)).factors[0]
        self._placements[index] = placement
        self.revision += 1

    def make_room(self, size: int) -> None:
        self._new_factors = with_room(self._new_factors, size - len(self._trained))

    def source(self, index: int | None) -> Source:
        """What placed the item. `popular` is nothing but the plain prior."""
        if index is not None and index < len(self._trained):
            return "model"
        placement = self._placement(index)
        return "fold-in" if placement.refined else "profile" if placement.tags else "popular"

    def rows(self, index: Ints) -> Embeddings:
        """An index of -1 is an unknown item, which gets the plain prior."""
        trained = len(self._trained)
        others = (index.astype(np.uint32) >= trained).nonzero()[0].tolist()
        if not others:
            return self._trained.take(index)
        placed = Embeddings.stack([self._new_row(int(index[at])) for at in others])
        if len(others) == len(index):
            return placed
        rows = self._trained.take(index.clip(0, trained - 1))
        rows.factors[others] = placed.factors
        if rows.draws is not None:
            rows.draws[others] = placed.draws
        return rows

    def scores(self, vector: Floats, size: int) -> Floats:
        """The product of a vector with each of the first `size` items."""
        return self.with_new(self._trained.factors @ vector, vector, size)

    def with_new(self, trained_scores: Floats, vector: Floats, size: int) -> Floats:
        """Append the new items' scores, for one vector or for each of a stack of them."""
        if size == len(self._trained):
            return trained_scores
        return np.concatenate([trained_scores, self.new_scores(vector, size)], axis=-1)

    def new_scores(self, vector: Floats, size: int) -> Floats:
        # Row by row, an item's score does not depend on its index, which may differ between workers.
        scores: Floats = np.vecdot(self._new(size), vector[..., None, :])
        return scores

    def directions(self, index: Ints) -> Floats:
        """Unit vectors whose products are the items' similarities. An item at the centre gets zeros."""
        centred = self._centred(self.rows(index).factors)
        return centred * _inverse_lengths(centred)[:, None]

    def similarities(self, index: int, size: int) -> Floats:
        direction = self.directions(np.array([index]))[0]
        scales = np.concatenate([self._trained_scales, _inverse_lengths(self._centred(self._new(size)))])
        cosines: Floats = (self.scores(direction, size) - self._axes[0] @ direction) * scales
        return cosines.clip(-1, 1)

    def _new(self, size: int) -> Floats:
        return self._new_factors[: size - len(self._trained)]

    def _placement(self, index: int | None) -> _Placement:
        return self._placements.get(-1 if index is None else index) or _Placement(())

    def _new_row(self, index: int) -> Embeddings:
        placement = self._placement(index)
        if placement.refined:
            return placement.refined
        draws = self._from_tags(placement.tags).draws if self.is_bayesian else None
        return Embeddings(self._model.items.prior.mean(placement.tags).factors, draws)

    def _centred(self, factors: Floats) -> Floats:
        centre, is_taste = self._axes
        centred: Floats = (factors - centre) * is_taste
        return centred

    @cached_property
    def _axes(self) -> tuple[Floats, Floats]:
        """The average item, and which columns are tastes."""
        items = self._trained.factors
        if not len(items):
            return np.zeros(items.shape[1], np.float32), np.zeros(items.shape[1], np.float32)
        return mean_row(items), tastes(self._model.users.factors, items)

    @cached_property
    def _trained_scales(self) -> Floats:
        blocks = np.array_split(self._trained.factors, len(self._trained) // _ROWS_AT_ONCE + 1)
        return np.concatenate([_inverse_lengths(self._centred(block)) for block in blocks])


def _inverse_lengths(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    inverse: Floats = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    return inverse
