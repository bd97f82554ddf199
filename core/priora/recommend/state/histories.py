"""What each user has done: the history saved with a model, less deletions, plus the tail."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from priora.artifacts.artifact import Artifact
from priora.data.arrays import Floats, Ints
from priora.data.feedback import EventType, Feedback
from priora.data.interactions import Events
from priora.recommend.state.item_catalogue import Shelf
from priora.recommend.state.recent import Tail

_EVENTS_AT_ONCE = 1 << 20


class Histories:
    """The events that it returns have the shelf's item indices."""

    def __init__(self, artifact: Artifact, shelf: Shelf) -> None:
        self.tail = Tail(artifact.history.events.event_names, shelf.trained)
        self.erased: set[str] = set()  # their saved events and their trained rows are void
        self.dropped: dict[str, frozenset[int]] = {}  # the items whose saved events a user has lost
        self.drops = 0  # how many deletions there have been
        self._artifact = artifact
        self.archive = artifact.history
        self._shelf = shelf
        self.shelf_index = _shelve(artifact, shelf)  # of each of the saved history's items

    def user_ids(self) -> list[str]:
        """Everyone with an event that stands."""
        everyone = dict.fromkeys([*self.archive.users, *self.tail.user_ids])
        doubtful = self.erased | self.dropped.keys()
        return [user_id for user_id in everyone if user_id not in doubtful or any(map(len, self.of(user_id)))]

    def saved(self, user_id: str) -> Events:
        row = None if user_id in self.erased else self.archive.users.row(user_id)
        events = self.archive.events.take(slice(0)) if row is None else self.archive.of_user(row)
        return replace(events, item_index=self.shelf_index.take(events.item_index))

    def saved_items(self, user_id: str) -> Ints:
        """The item of each saved event, at a fraction of the cost of `saved`."""
        return self.shelf_index.take(self.archive.events.item_index[self._saved_rows(user_id)])

    def length(self, user_id: str) -> int:
        rows = self._saved_rows(user_id)
        return int(rows.stop - rows.start) + self.tail.length(user_id)

    def of(self, user_id: str) -> tuple[Events, Events]:
        """The saved events that still stand, and the later ones."""
        saved, later = self.saved(user_id), self.tail.of_user(user_id)
        if dropped := self.dropped.get(user_id):
            saved = saved.take(~np.isin(saved.item_index, list(dropped)))
        return self._standing(saved), self._standing(later)

    def saved_users_of(self, item_index: int) -> tuple[list[str], Events]:
        """The saved events on one item, and the user of each."""
        column = self.archive.events.item_index
        found = [
            start + (column[start : start + _EVENTS_AT_ONCE] == item).nonzero()[0]
            for item in (self.shelf_index == item_index).nonzero()[0].tolist()
            for start in range(0, len(column), _EVENTS_AT_ONCE)
        ]
        events = self.archive.events.take(np.concatenate(found) if found else slice(0))
        return [self.archive.users[row] for row in events.user_index.tolist()], events

    def feedback(self, events: Events) -> Feedback:
        """By the rules of training. A rating far off the trained scale is clipped, lest it swamp the rest."""
        target = self._artifact.model.target
        feedback = self._artifact.rules.feedback(events, target)
        return (
            replace(feedback, values=feedback.values.clip(*self._scale)) if target == "rating" else feedback
        )

    @cached_property
    def liking(self) -> dict[str, str | float | None]:
        """An `event` that the model learns from, and for a rating model the highest `rating`."""
        rules, ratings = self._artifact.rules, self.archive.events.rating
        kinds = {name: rules.event_types.get(name, EventType()) for name in rules.train_on or [""]}
        event = next((name for name, kind in kinds.items() if kind.weight and not kind.dislike), None)
        if self._artifact.model.target == "ranking":
            return {"event": event}
        return {"event": event, "rating": float(np.fmax.reduce(ratings))}

    def drop(self, user_id: str, item_index: int | None, tail_size: int) -> list[int]:
        """Forget a user, or a pair, as of that size of the tail. Return the items of the tail's lost rows."""
        if item_index is None:
            self.erased.add(user_id)
            self.dropped.pop(user_id, None)
        else:
            self.dropped[user_id] = self.dropped.get(user_id, frozenset()) | {item_index}
        lost = self.tail.drop(user_id, item_index, tail_size)
        self.drops += 1
        return lost

    def _saved_rows(self, user_id: str) -> slice:
        row = self.archive.users.row(user_id)
        return slice(0, 0) if row is None else slice(self.archive.indptr[row], self.archive.indptr[row + 1])

    def _standing(self, events: Events) -> Events:
        retired = self._shelf.retired[events.item_index]
        return events.take(~retired) if retired.any() else events

    @cached_property
    def _scale(self) -> Floats:
        ratings = self.archive.events.rating
        low, high = float(np.fmin.reduce(ratings, initial=0)), float(np.fmax.reduce(ratings, initial=0))
        return np.array([2 * low - high, 2 * high - low], np.float32)


def joined(parts: Sequence[Events]) -> Events:
    """One user's events in order. Each part's event names begin with those of the part before it."""
    items, kinds, ratings, times = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("item_index", "event_index", "rating", "timestamp")
    )
    return Events(np.zeros(len(items), np.int32), items, kinds, ratings, times, parts[-1].event_names)


def _shelve(artifact: Artifact, shelf: Shelf) -> Ints:
    saved, trained = artifact.history.items, artifact.model.items.ids
    if np.array_equal(saved.starts, trained.starts) and np.array_equal(saved.text, trained.text):
        return np.arange(len(saved), dtype=np.int32)
    return np.fromiter((shelf.add(saved[row]) for row in range(len(saved))), np.int32, len(saved))
