"""Counts of the interactions that stand, by hour, user and item.

They come from the history that is mapped with a model and from its tail, never from SQL. The history is
counted once, and again after a deletion. NumPy does the work, and leaves the interpreter to recommendations.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from priora.data.arrays import Ints
from priora.data.interactions import Events
from priora.recommend.state.histories import Histories
from priora.recommend.state.item_catalogue import Shelf
from priora_service.dashboard.timeline import Timeline

_EVENTS_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class Counts:
    timeline: Timeline = field(default_factory=Timeline)
    by_user: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    by_item: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    def plus(self, events: Events, users: int, items: int) -> "Counts":
        return Counts(
            self.timeline.plus(events),
            _tally(self.by_user, events.user_index, users),
            _tally(self.by_item, events.item_index, items),
        )


class Census:
    """Items have the shelf's indices. Users have the history's, and newcomers come after."""

    def __init__(self, histories: Histories, shelf: Shelf) -> None:
        self._histories, self._shelf = histories, shelf
        self._newcomers: list[str] = []
        self._tail_users = np.zeros(0, np.int32)  # our index for each of the tail's users
        self._counts = Counts()
        self._tail_counted = 0
        self._deletions: tuple[int, int] | None = None

    def user_ids(self, indices: Sequence[int]) -> list[str]:
        saved = self._histories.archive.users
        known = len(saved)
        return [saved[index] if index < known else self._newcomers[index - known] for index in indices]

    def count(self) -> Counts:
        """As of now. One thread at a time may call it."""
        tail = self._histories.tail
        deletions, tail_size = (self._histories.drops, int(self._shelf.retired.sum())), tail.size
        self._meet(tail.user_ids[len(self._tail_users) :])
        sizes = len(self._histories.archive.users) + len(self._newcomers), self._shelf.size
        counts, counted = self._counts, self._tail_counted
        if deletions != self._deletions:
            counts, counted = self._count_history(*sizes), 0
        # The last piece may be empty, which still makes room for items that have no interaction.
        for start in range(counted, tail_size + 1, _EVENTS_AT_ONCE):
            events = tail.between(start, min(start + _EVENTS_AT_ONCE, tail_size))
            events = replace(events, user_index=self._tail_users[events.user_index])
            counts = counts.plus(events.take(~self._shelf.retired[events.item_index]), *sizes)
        self._counts, self._tail_counted, self._deletions = counts, tail_size, deletions
        return counts

    def _meet(self, user_ids: list[str]) -> None:
        saved = self._histories.archive.users
        rows = saved.rows(user_ids)
        new = (rows < 0).nonzero()[0]
        rows[new] = len(saved) + len(self._newcomers) + np.arange(len(new))
        self._newcomers += [user_ids[at] for at in new.tolist()]
        self._tail_users = np.concatenate([self._tail_users, rows])

    def _count_history(self, users: int, items: int) -> Counts:
        histories, saved, counts = self._histories, self._histories.archive, Counts()
        void = np.zeros(len(saved.events), bool)
        erased, dropped = histories.erased.copy(), histories.dropped.copy()
        for user_id in erased | dropped.keys():
            if (row := saved.users.row(user_id)) is not None:
                rows = slice(*saved.indptr[row : row + 2])
                met = histories.shelf_index[saved.events.item_index[rows]]
                void[rows] = user_id in erased or np.isin(met, list(dropped[user_id]))
        for start in range(0, len(void), _EVENTS_AT_ONCE):
            rows = slice(start, start + _EVENTS_AT_ONCE)
            events = saved.events.take(rows)
            events = replace(events, item_index=histories.shelf_index.take(events.item_index))
            lost = void[rows] | self._shelf.retired.take(events.item_index)
            counts = counts.plus(events.take(~lost) if lost.any() else events, users, items)
        return counts


def _tally(earlier: Ints, indices: Ints, size: int) -> Ints:
    counts = np.bincount(indices, minlength=size)
    counts[: len(earlier)] += earlier
    return counts
