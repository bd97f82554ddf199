"""A validation or test set: feedback that was held out of a fit."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from priora.data.arrays import Floats, Ints
from priora.data.content import Content
from priora.data.feedback import Target
from priora.data.interactions import Tags
from priora.data.paging import page_out
from priora.data.vocabulary import Vocabulary
from priora.scoring.embeddings import Embeddings
from priora.scoring.factor_model import FactorModel, Side
from priora_trainer.dataset import Matrix

_CELLS_PER_BLOCK = 2048
_ROWS_AT_ONCE = 256
_MIN_CELLS = 50
_MIN_USERS = 15


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Held-out feedback that any model can be tested on, since users and items are matched by ID."""

    target: Target
    users: Vocabulary  # each has a held-out cell
    items: Vocabulary  # all that compete for a place on a list
    feedback: Matrix
    seen: Matrix  # what else these users have had, which is left off their lists
    user_tags: Tags
    item_tags: Tags
    item_content: Content | None = None
    like: object = None  # `Parts` of its log, among whose partitions the work of ranking is shared

    def of_users(self, users: Ints) -> "HeldOut":
        """The part that belongs to these users."""
        ids, tags = self.users.take(users), self.user_tags.take(users)
        feedback, seen = self.feedback.take(users), self.seen.take(users)
        return replace(self, users=ids, feedback=feedback, seen=seen, user_tags=tags)

    def __len__(self) -> int:
        return len(self.feedback.indices)

    @property
    def is_enough(self) -> bool:
        """Whether it is large enough to tell one model from another."""
        return len(self) >= _MIN_CELLS and len(self.users) >= _MIN_USERS

    def embeddings(self, model: FactorModel, draws: bool = True) -> tuple[Embeddings, Embeddings]:
        """The model's embeddings of these users and items. Those that it lacks come from their priors."""
        users = _embeddings(self.users, self.user_tags, model.users, model.fold_in_user, draws)
        if self.item_content is None or not model.places_by_content or self.items is model.items.ids:
            return users, _embeddings(self.items, self.item_tags, model.items, model.fold_in_item, draws)
        index = model.items.ids.rows(self.items)
        items, new = model.items.embeddings.take(index.clip(0)), (index < 0).nonzero()[0]
        for some in np.array_split(new, len(new) // _CELLS_PER_BLOCK + 1):
            items.factors[some] = model.item_priors(self.item_content.take(some)).factors
        return users, items


def in_blocks(compute: Callable[..., Any], *columns: tuple[Embeddings, Ints]) -> Floats:
    """Call `compute` on the indexed embeddings of each column, in blocks, since posterior draws are large."""
    blocks = (slice(at, at + _CELLS_PER_BLOCK) for at in range(0, len(columns[0][1]), _CELLS_PER_BLOCK))
    results = [compute(*(side.take(index[block]) for side, index in columns)) for block in blocks]
    return np.concatenate(results)


def _embeddings(
    ids: Vocabulary, tags: Tags, side: Side, fold_in: Callable[[None, Iterable[str]], Embeddings], draws: bool
) -> Embeddings:
    trained = side.embeddings if draws else Embeddings(side.factors)
    if ids is side.ids:
        return trained
    index = side.ids.rows(ids)
    found = Embeddings.stack([*_paged_rows(trained, np.maximum(index, 0))])
    from_tags = cache(fold_in)
    for row in np.flatnonzero(index < 0).tolist():
        folded = from_tags(None, tuple(tags[row]))
        found.factors[row] = folded.factors[0]
        if found.draws is not None and folded.draws is not None:
            found.draws[row] = folded.draws[0]
    return found


def _paged_rows(embeddings: Embeddings, index: Ints) -> Iterator[Embeddings]:
    """Some rows, a few at a time. Reading one row of a mapped file brings many into memory."""
    for some in np.array_split(index, len(index) // _ROWS_AT_ONCE + 1):
        yield embeddings.take(some)
        page_out(embeddings.factors, embeddings.draws)
