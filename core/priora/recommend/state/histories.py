"""Each user's interactions: those saved with the model, less deletions, plus the recent ones."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from priora.artifacts.artifact import Artifact
from priora.clock import NO_TIME
from priora.data.arrays import Floats, Ints, Mask, pair_keys, take_groups
from priora.data.feedback import EventType, Feedback
from priora.data.interactions import Events, catalogue_indices, joined_weights
from priora.data.pair_filter import PairFilter
from priora.recommend.state.item_catalogue import ItemCatalogue
from priora.recommend.state.recent import RecentInteractions
from priora.scoring.dislikes import USES_DISLIKES, can_avoid_dislikes

_EVENTS_AT_ONCE = 1 << 20
_USERS_AT_ONCE = 2_000


class UserHistory(NamedTuple):
    events: Events  # in the order stored, all with user index 0
    saved: int  # how many of them were saved with the model


class Histories:
    """The interactions of every user. The events that it returns have catalogue indices for items.

    Those are the items that the events count as. `saved`, `catalogue_index` and deletions go by the IDs that
    were sent, so that an alias can be taken back.
    """

    def __init__(self, artifact: Artifact, catalogue: ItemCatalogue) -> None:
        self.saved = artifact.history.as_sent()
        self.recent = RecentInteractions(artifact.history.events.event_names, catalogue.n_trained)
        self.catalogue_index = _catalogue_index(artifact, catalogue)  # of each of the saved history's items
        self.erased: set[str] = set()  # users whose saved events and trained embeddings no longer count
        self.deleted_items: dict[str, frozenset[int]] = {}  # by user, the items whose saved events are gone
        self.deletions = self.alias_changes = 0  # how many there have been
        self._artifact, self._catalogue = artifact, catalogue
        self._counted_as = self._trained_as = self.canonical(self.catalogue_index)
        # The saved rows of each untrained item whose aliases are not those of training.
        self._rows_of_new_item: dict[int, Ints] = {}

    def canonical(self, items: Ints) -> Ints:
        """These catalogue indices, with each alias's replaced by its item's."""
        return self._catalogue.canonical.take(items)

    def user_ids(self) -> list[str]:
        """Everyone who has an interaction."""
        everyone = dict.fromkeys([*self.saved.users, *self.recent.user_ids])
        doubtful = self.erased | self.deleted_items.keys()
        return [user_id for user_id in everyone if user_id not in doubtful or len(self.of(user_id).events)]

    def of(self, user_id: str) -> UserHistory:
        saved = self._saved_events(rows := self._saved_rows(user_id))
        if deleted := self.deleted_items.get(user_id):
            sent = self.catalogue_index.take(self.saved.events.item_index[rows])
            saved = saved.take(~np.isin(sent, list(deleted)))
        events = saved
        if self.recent.length(user_id):
            events = Events.concatenate([saved, self.recent.events(self.recent.rows_of([user_id]))])
            events.user_index[:] = 0
        if not np.count_nonzero(retired := self._catalogue.retired.take(events.item_index)):
            return UserHistory(events, len(saved))
        return UserHistory(events.take(~retired), len(saved) - int(retired[: len(saved)].sum()))

    def of_several(self, user_ids: Sequence[str], before_row: int) -> tuple[Events, Ints]:
        """These users' events up to a recent row, one user after another; and each one's recent row, or -1.

        A user's index is their row in the saved history, and past those rows if they have none.
        """
        numbers, rows = self.recent.numbers_of(user_ids), self.recent.rows_of(user_ids)
        rows, saved_users = rows[rows < before_row], self.saved.users.rows(user_ids)
        saved, recent = self._saved_events_of(user_ids), self.recent.events(rows)
        size = len(self.recent.user_ids)
        counts = np.stack([np.bincount(part.user_index, minlength=size)[numbers] for part in (saved, recent)])
        is_recent = np.tile([False, True], len(numbers)).repeat(counts.T.ravel())
        interleave = partial(_interleave, ~is_recent, is_recent)
        users = np.where(saved_users >= 0, saved_users, len(self.saved.users) + numbers).astype(np.int32)
        users = users.repeat(counts.sum(axis=0))
        item, event, rating, time = map(interleave, saved.columns[1:], recent.columns[1:])
        weight = joined_weights([saved, recent])
        if weight is not None:
            weight = interleave(weight[: len(saved)], weight[len(saved) :])
        events = Events(users, item, event, rating, time, recent.event_names, weight)
        return events, interleave(np.int32(-1), rows)

    def of_new_item(self, item_index: int, at_most: int) -> Events:
        """The first events on an untrained item. Their user indices point into `recent.user_ids`.

        They begin with saved ones, if the item has gained aliases since training or has ceased to be one.
        """
        if (rows := self._rows_of_new_item.get(item_index)) is None:
            return self.recent.of_new_item(item_index, at_most)
        users = dict(islice(self._undeleted_with_users(rows), at_most))
        numbers = np.array([*map(self.recent.user_number, users.values())], np.int32)
        saved = replace(self._saved_events(np.array([*users], np.intp)), user_index=numbers)
        return Events.concatenate([saved, self.recent.of_new_item(item_index, at_most - len(saved))])

    def of_item(self, item_index: int) -> Events:
        """The events on an item, with users indexed as in `of_several`. It scans the log."""
        saved = self.saved_events_on(item_index)
        saved = saved.take(self.is_undeleted(saved.user_index, self.catalogue_index[saved.item_index]))
        recent = self.recent.of_item(item_index)
        numbers, which = np.unique_inverse(recent.user_index)
        rows = self.saved.users.rows([self.recent.user_ids[number] for number in numbers.tolist()])
        users = np.where(rows >= 0, rows, len(self.saved.users) + numbers).astype(np.int32)
        events = Events.concatenate([saved, replace(recent, user_index=users[which])])
        return replace(events, item_index=np.full(len(events), item_index, np.int32))

    def user_id(self, index: int) -> str:
        """The ID of a user as `of_item` indexes them."""
        saved = self.saved.users
        return saved[index] if index < len(saved) else self.recent.user_ids[index - len(saved)]

    def latest_time(self) -> int:
        """Of any event, be it deleted since, or `NO_TIME`."""
        return max(self._latest_saved_time, self.recent.latest_time)

    def is_undeleted(self, user_rows: Ints, items: Ints) -> Mask:
        """Which saved events, given by their user's row and their `catalogue_index`, still count."""
        erased, by_user = self.erased.copy(), self.deleted_items.copy()  # the updater may add to them
        kept = ~np.isin(user_rows, self.saved.users.rows(erased))
        deleted = ((self.saved.users.row(user_id), own) for user_id, own in by_user.items())
        kept[_deleted_rows(user_rows, items, deleted)] = False
        return kept

    def saved_events(self, user_id: str) -> Events:
        """A user's saved events, all with user index 0."""
        return self._saved_events(self._saved_rows(user_id))

    def saved_items(self, user_id: str) -> Ints:
        """The items of `saved_events`, at a fraction of the cost."""
        return self._counted_as.take(self.saved.events.item_index[self._saved_rows(user_id)])

    def length(self, user_id: str) -> int:
        """At least as many as the user has interactions."""
        rows = self._saved_rows(user_id)
        return int(rows.stop - rows.start) + self.recent.length(user_id)

    def total_length(self, user_ids: Sequence[str]) -> int:
        """At least as many as these users have interactions."""
        rows, indptr = self.saved.users.rows(user_ids), self.saved.indptr
        rows = rows[rows >= 0]
        return int((indptr[rows + 1] - indptr[rows]).sum()) + sum(map(self.recent.length, user_ids))

    def saved_events_on(self, item_index: int) -> Events:
        """The saved events on one item, deleted or not, with the saved history's own indices."""
        return self.saved.events.take(self._saved_rows_on(self._counted_as == item_index))

    def users_of(self, sent: Collection[int]) -> list[str]:
        """The users who have an event that was sent with the ID of one of these catalogue indices."""
        rows = self._saved_rows_on(np.isin(self.catalogue_index, list(sent)))
        saved = (self.saved.users[row] for row in np.unique(self.saved.events.user_index[rows]).tolist())
        return list(dict.fromkeys([*saved, *self.recent.users_of(sent)]))

    def feedback(self, events: Events) -> Feedback:
        """Feedback by the rules of training. A rating far off the trained scale is clipped."""
        target = self._artifact.model.target
        feedback = self._artifact.rules.feedback(events, target)
        if target == "ranking":
            return feedback
        return replace(feedback, values=feedback.values.clip(*self._rating_limits))

    def dislikes(self, events: Events, saved: int) -> Ints:
        """The rows, in one user's events, of the dislikes that move their factors, by the rules of training.

        A version that was trained without dislikes answers as it always did until the user adds one.
        """
        rows = self._artifact.rules.disliked(events).nonzero()[0]
        if not len(rows) or not can_avoid_dislikes(self._artifact.model):
            return rows[:0]
        return rows if rows[-1] >= saved or self._artifact.metrics.get(USES_DISLIKES) else rows[:0]

    @cached_property
    def positive_event(self) -> dict[str, str | float | None]:
        """The fields of an interaction that counts in an item's favour under this model."""
        rules = self._artifact.rules
        kinds = {name: rules.event_types.get(name, EventType()) for name in rules.train_on or [""]}
        event = next((name for name, kind in kinds.items() if kind.weight and not kind.dislike), None)
        if self._artifact.model.target == "ranking":
            return {"event": event}
        return {"event": event, "rating": float(np.fmax.reduce(rules.ratings(self.saved.events)))}

    def append(self, events: Events, user_ids: Sequence[str], item_index: Ints) -> None:
        """Add events as in `RecentInteractions.append`, and recount the popularity that they change."""
        first_new_row = self.recent.size
        self.recent.append(events, user_ids, item_index, self._catalogue.canonical)
        for start in range(0, len(user_ids), _USERS_AT_ONCE):
            some = user_ids[start : start + _USERS_AT_ONCE]
            rows = self.recent.rows_of(some)
            earlier, new = rows[rows < first_new_row], self.recent.events(rows[rows >= first_new_row])
            touched = PairFilter(new.user_index, new.item_index)
            earlier = earlier[touched.contains(*self.recent.pairs(earlier))]
            before = self._events_of(some, earlier, touched)
            self._recount(before, Events.concatenate([before, new]))

    def delete(self, deletions: Sequence[tuple[str, int | None]], before_row: int) -> set[int]:
        """Delete users' or pairs' events up to a recent row. Return the items to fold in again."""
        items: set[int] = set()
        by_user: dict[str, list[int | None]] = {}
        for user_id, item in deletions:
            by_user.setdefault(user_id, []).append(item)
        everyone = list(by_user)
        for start in range(0, len(everyone), _USERS_AT_ONCE):
            user_ids = everyone[start : start + _USERS_AT_ONCE]
            before = self._events_of(user_ids, self.recent.rows_of(user_ids))
            if self._rows_of_new_item:
                items |= self._rows_of_new_item.keys() & before.item_index.tolist()
            for user_id in user_ids:
                items.update(self._delete_own(user_id, by_user[user_id], before_row))
            self._recount(before, self._events_of(user_ids, self.recent.rows_of(user_ids)))
        self.deletions += len(deletions)
        return items

    def move(self, moves: Mapping[int, int], user_ids: Sequence[str]) -> set[int]:
        """Count the events of some indices, which these users have, as other items'. Return all concerned."""
        items = {*moves, *moves.values(), *self.canonical(np.array([*moves])).tolist()}
        lost = self._taken_up(user_ids, items)
        self._catalogue.move(moves)
        self._counted_as = self.canonical(self.catalogue_index)
        self.recent.move(moves, self._catalogue.canonical)
        self._catalogue.update_popularity(lost, self._taken_up(user_ids, items))
        self._index_new_items([item for item in items if item >= self._catalogue.n_trained])
        self.alias_changes += 1
        return items

    def _taken_up(self, user_ids: Sequence[str], items: Collection[int]) -> Ints:
        """Each of these items, once for every one of these users who has feedback on it."""
        found: list[Ints] = [np.empty(0, np.int32)]
        wanted = np.array([*items])
        for start in range(0, len(user_ids), _USERS_AT_ONCE):
            some = user_ids[start : start + _USERS_AT_ONCE]
            events = self._events_of(some, self.recent.rows_of(some))
            found.append(self.feedback(events.take(np.isin(events.item_index, wanted))).item_index)
        return np.concatenate(found)

    def _index_new_items(self, items: Sequence[int]) -> None:
        for item in items:
            self._rows_of_new_item.pop(item, None)
        changed = np.intersect1d(self._counted_as[self._counted_as != self._trained_as], items)
        rows = self._saved_rows_on(np.isin(self._counted_as, changed))
        on = self._counted_as.take(self.saved.events.item_index[rows])
        order = on.argsort(kind="stable")
        groups = np.split(rows[order], on[order].searchsorted(changed))[1:]
        self._rows_of_new_item.update(zip(changed.tolist(), groups, strict=True))

    def _undeleted_with_users(self, rows: Ints) -> Iterator[tuple[int, str]]:
        for row in map(int, rows):
            user_id = self.saved.users[int(self.saved.events.user_index[row])]
            sent = int(self.catalogue_index[self.saved.events.item_index[row]])
            if user_id not in self.erased and sent not in self.deleted_items.get(user_id, ()):
                yield row, user_id

    def _delete_own(self, user_id: str, deleted: Sequence[int | None], before_row: int) -> list[int]:
        items = [item for item in deleted if item is not None]
        if len(items) < len(deleted):
            self.erased.add(user_id)
            self.deleted_items.pop(user_id, None)
            return self.recent.delete(user_id, None, before_row)
        self.deleted_items[user_id] = self.deleted_items.get(user_id, frozenset()).union(items)
        return self.recent.delete(user_id, items, before_row)

    def _recount(self, before: Events, after: Events) -> None:
        lost = self.feedback(before).item_index if len(before) else before.item_index
        self._catalogue.update_popularity(lost, self.feedback(after).item_index)

    def _events_of(
        self, user_ids: Sequence[str], recent_rows: Ints, pairs: PairFilter | None = None
    ) -> Events:
        """These users' saved events, on some pairs or on all, and then some recent rows."""
        return Events.concatenate([self._saved_events_of(user_ids, pairs), self.recent.events(recent_rows)])

    def _saved_events_of(self, user_ids: Sequence[str], pairs: PairFilter | None = None) -> Events:
        """These users' undeleted saved events, on some pairs or on all, with `recent`'s user indices."""
        user_ids = [user_id for user_id in user_ids if user_id not in self.erased]
        numbers, saved = self.recent.numbers_of(user_ids), self.saved.users.rows(user_ids)
        starts, rows = take_groups(self.saved.indptr, saved[saved >= 0])
        users, sent = numbers[saved >= 0].repeat(np.diff(starts)), self.saved.events.item_index.take(rows)
        if pairs:
            at = pairs.contains(users, self._counted_as.take(sent)).nonzero()[0]
            rows, users, sent = rows[at], users[at], sent[at]
        if self.deleted_items:
            deleted = zip(numbers.tolist(), map(self.deleted_items.get, user_ids), strict=True)
            gone = _deleted_rows(users, self.catalogue_index.take(sent), deleted)
            rows, users = np.delete(rows, gone), np.delete(users, gone)
        return replace(self._saved_events(rows), user_index=users)

    def _saved_events(self, rows: slice | Ints) -> Events:
        events = self.saved.events
        items = self._counted_as.take(events.item_index[rows])
        others = events.event_index[rows], events.rating[rows], events.timestamp[rows], events.event_names
        weight = None if events.weight is None else events.weight[rows]
        return Events(np.zeros(len(items), np.int32), items, *others, weight)

    def _saved_rows_on(self, wanted: Mask) -> Ints:
        """The rows of the saved events on some of the saved history's items."""
        column, items, found = self.saved.events.item_index, wanted.nonzero()[0], [np.empty(0, np.intp)]
        for start in range(0, len(column) if len(items) else 0, _EVENTS_AT_ONCE):
            part = column[start : start + _EVENTS_AT_ONCE]
            found.append(
                start + (part == int(items[0]) if len(items) == 1 else wanted.take(part)).nonzero()[0]
            )
        return np.concatenate(found)

    def _saved_rows(self, user_id: str) -> slice:
        row = None if user_id in self.erased else self.saved.users.row(user_id)
        return slice(0, 0) if row is None else slice(*self.saved.indptr[row : row + 2].tolist())

    @cached_property
    def _latest_saved_time(self) -> int:
        return int(self.saved.events.timestamp.max(initial=NO_TIME))

    @cached_property
    def _rating_limits(self) -> Floats:
        ratings = self._artifact.rules.ratings(self.saved.events)
        low, high = float(np.fmin.reduce(ratings, initial=0)), float(np.fmax.reduce(ratings, initial=0))
        return np.array([2 * low - high, 2 * high - low], np.float32)


def _interleave(is_first: Mask, is_second: Mask, first: ArrayLike, second: np.ndarray) -> np.ndarray:
    """An array with the values of `first` and of `second`, each in order, where their masks say."""
    both = np.empty(len(is_first), np.result_type(first, second))
    both[is_first], both[is_second] = first, second
    return both


def _deleted_rows(
    users: Ints, items: Ints, deleted: Iterable[tuple[int | None, frozenset[int] | None]]
) -> Ints:
    """The places of the pairs that were deleted. Those are given as each user's number and items."""
    lost = [user << 32 | item for user, own in deleted if user is not None for item in own or ()]
    return np.isin(pair_keys(users, items), lost).nonzero()[0] if lost else np.empty(0, np.intp)


def _catalogue_index(artifact: Artifact, catalogue: ItemCatalogue) -> Ints:
    """Give the catalogue the history's untrained items and its aliases, and return every one's index."""
    history = artifact.history
    index = catalogue_indices(history.items, artifact.model.items.ids)
    for row in (index >= catalogue.n_trained).nonzero()[0].tolist():
        catalogue.add(history.items[row])
    if history.sent is None:
        return index
    by_owner: dict[int, list[str]] = {}
    for alias, owner in zip(history.sent.aliases, history.sent.owners.tolist(), strict=True):
        by_owner.setdefault(owner, []).append(alias)
    for owner, aliases in by_owner.items():
        catalogue.aliases.put(history.items[owner], aliases)
    return np.concatenate([index, np.fromiter(map(catalogue.add, history.sent.aliases), np.int32)])
