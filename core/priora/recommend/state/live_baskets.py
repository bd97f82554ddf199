"""A serving model's baskets, built on first use and brought up to date by each query."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from weakref import WeakKeyDictionary
from zlib import crc32

import numpy as np

from priora.data.arrays import Ints, take_groups
from priora.data.interactions import Events
from priora.recommend.state.baskets import Baskets, seconds
from priora.recommend.state.serving_model import ServingModel

_EVENTS_AT_ONCE = 1 << 18
_USERS_AT_ONCE = 2_000
_KEPT_EVENT_SETS = 8
_QUICK_TO_INDEX = 500_000  # events
_USER_COST = 30  # looking one user up takes as long as indexing so many events
_SCAN_SPEED = 50  # scanning so many events for one item takes as long as indexing one


class LiveBaskets:
    """The baskets of some event names, or of all positives. It holds only the model's parts, to go with it.

    It notes how far the model has come before it reads, so what the updater does meanwhile is read next time.
    Users have the saved history's indices, and new users come after.
    """

    def __init__(self, model: ServingModel, names: frozenset[str] | None) -> None:
        self.lock = threading.Lock()
        self._histories, self._catalogue, self._rules = model.histories, model.catalogue, model.rules
        self._counts = model.rules.is_positive if names is None else names.__contains__
        self._alias_changes: int | None = None
        self._scanning_cost = 0  # so far, in events indexed
        self._scanned_for: tuple[
            int, ...
        ] = ()  # the query and the log's state, while the baskets are a scan's

    def by_scanning(self, item: int, count: int) -> Baskets | None:
        """Only the baskets of the users who have an item's `count` latest rows. They give the same scores.

        A look at a few items should not make a worker index a long log, which takes seconds and much memory.
        None once the scans have cost as much as the index would, and from then on `current` is to be used.
        """
        histories = self._histories
        size = len(histories.saved.events) + histories.recent.size
        if self._alias_changes is not None or size <= _QUICK_TO_INDEX or self._scanning_cost > size:
            return None
        retired = int(np.count_nonzero(self._catalogue.retired))
        wanted = item, count, size, histories.deletions, histories.alias_changes, retired
        if wanted == self._scanned_for:
            return self._baskets
        self._scanning_cost += size // _SCAN_SPEED
        events = histories.of_item(item)
        times, depth = seconds(events.timestamp), count + count // 4
        while True:  # some of the latest rows may not count
            since = np.partition(times, -depth)[-depth] if depth < len(times) else 0
            users = np.unique(events.user_index[times >= since])
            if self._scanning_cost + len(users) * _USER_COST > size:
                return None
            user_ids = [*map(histories.user_id, users.tolist())]
            self._scanning_cost += len(users) * _USER_COST + sum(map(histories.length, user_ids))
            if self._scanning_cost > size:
                return None
            self._clear()
            self._read_all(user_ids)
            found = self._baskets.rows["second"][self._baskets.latest(np.array([item]), count)]
            if not since or np.count_nonzero(found >= since) >= count:
                self._scanned_for = wanted
                return self._baskets
            depth *= 2

    def current(self) -> Baskets:
        """The baskets as of now, which may be used while `lock` is held."""
        alias_changes, read_under = self._histories.alias_changes, self._alias_changes
        self._alias_changes = None  # so that a failure halfway leads to a fresh start
        if alias_changes != read_under:
            self._start()
        self._read_all(list({*self._with_deletions(), *self._with_retired_items(), *self._with_new_rows()}))
        self._alias_changes = alias_changes
        return self._baskets

    def _clear(self) -> None:
        self._baskets, self._retired = Baskets(), self._catalogue.retired.nonzero()[0]
        self._recent_size = self._deletions = 0
        self._scanned_for = ()
        self._deleted_items: dict[str, frozenset[int]] = {}
        self._without_rows: set[str] = set()  # erased users who have not come back
        self._new_users: dict[str, int] = {}

    def _start(self) -> None:
        """Begin with the saved history alone."""
        self._clear()
        saved = self._histories.saved
        hashes = saved.users.hashes[saved.users.hashed_rows.argsort()]
        starts = np.unique(saved.events.user_index[::_EVENTS_AT_ONCE]).tolist()
        for start, stop in pairwise([*starts, len(hashes)]):
            events = self._saved(slice(saved.indptr[start], saved.indptr[stop]))
            self._replace(np.arange(start, stop), hashes[start:stop], events)
        self._baskets.index()

    def _with_deletions(self) -> set[str]:
        histories, deletions = self._histories, self._histories.deletions
        if deletions == self._deletions:
            return set()
        before, now = self._deleted_items, histories.deleted_items.copy()
        self._deletions, self._deleted_items = deletions, now
        # Each deletion gives its user a new set, even an equal one.
        changed = {user_id for user_id, items in now.items() if before.get(user_id) is not items}
        return changed | (histories.erased.copy() - self._without_rows)

    def _with_retired_items(self) -> list[str]:
        if np.count_nonzero(self._catalogue.retired) == len(self._retired):
            return []
        before, self._retired = self._retired, self._catalogue.retired.nonzero()[0]
        users = self._baskets.users_of(np.setdiff1d(self._retired, before, assume_unique=True)).tolist()
        saved, new = self._histories.saved.users, list(self._new_users)
        return [saved[user] if user < len(saved) else new[user - len(saved)] for user in users]

    def _with_new_rows(self) -> list[str]:
        before, self._recent_size = self._recent_size, self._histories.recent.size
        return self._histories.recent.users_between(before, self._recent_size)

    def _read_all(self, user_ids: Sequence[str]) -> None:
        for start in range(0, len(user_ids), _USERS_AT_ONCE):
            self._read(user_ids[start : start + _USERS_AT_ONCE])
        if user_ids:
            self._baskets.index()

    def _read(self, user_ids: Sequence[str]) -> None:
        """Replace these users' histories."""
        histories, recent = self._histories, self._histories.recent
        users = {user_id: self._index(user_id) for user_id in user_ids}
        doubtful = {id_ for id_ in user_ids if id_ in histories.erased or id_ in histories.deleted_items}
        plain = [user_id for user_id in user_ids if user_id not in doubtful]
        trained = np.array([users[id_] for id_ in plain if id_ not in self._new_users], np.intp)
        parts = [self._saved(take_groups(histories.saved.indptr, trained)[1])]
        new = recent.events(recent.rows_of(plain))
        numbers, which = np.unique(new.user_index, return_inverse=True)
        index = np.array([users[recent.user_ids[number]] for number in numbers.tolist()], np.int32)
        parts.append(replace(new, user_index=index[which]))
        parts += [self._after_deletions(user_id, users[user_id]) for user_id in doubtful]
        events = replace(Events.concatenate(parts), event_names=recent.event_names)
        hashes = np.array([crc32(user_id.encode()) for user_id in users], np.uint32)
        self._replace(np.array([*users.values()]), hashes, events)

    def _after_deletions(self, user_id: str, user: int) -> Events:
        """A user's events by item, as the order of those that survive a deletion differs between workers."""
        events = self._histories.of(user_id).events
        (self._without_rows.discard if len(events) else self._without_rows.add)(user_id)
        events = events.take(self._catalogue.tie_breakers(events.item_index).argsort())
        return replace(events, user_index=np.full(len(events), user, np.int32))

    def _saved(self, rows: slice | Ints) -> Events:
        histories, events = self._histories, self._histories.saved.events.take(rows)
        return replace(events, item_index=histories.canonical(histories.catalogue_index[events.item_index]))

    def _replace(self, users: Ints, hashes: Ints, events: Events) -> None:
        """Hand on those of these users' events that count. None does on an item that its user dislikes."""
        rules = self._rules
        counts = events.unless_weightless(events.by_name(self._counts, bool))
        counts &= ~self._catalogue.retired[events.item_index]
        if rules.min_rating is not None:
            counts &= ~(rules.ratings(events) < rules.min_rating)
        if (disliked := rules.disliked(events)).any():
            pairs = events.pairs()
            counts &= ~np.isin(pairs, pairs[disliked])
        events = events.take(counts)
        self._baskets.replace(users, hashes, events.user_index, events.item_index, events.timestamp)

    def _index(self, user_id: str) -> int:
        saved, new = self._histories.saved.users, self._new_users
        return new.setdefault(user_id, len(saved) + len(new)) if (row := saved.row(user_id)) is None else row


_by_model: WeakKeyDictionary[ServingModel, dict[frozenset[str] | None, LiveBaskets]] = WeakKeyDictionary()
_looking_up = threading.Lock()


@contextmanager
def baskets_of(
    model: ServingModel, events: Sequence[str], item: int | None = None, count: int = 0
) -> Iterator[Baskets]:
    """The current baskets of these event names, or of all positives, for one thread at a time.

    Given an `item`, they may be only those of the users who have its `count` latest rows.
    """
    names = frozenset(events).intersection(model.histories.recent.event_names) if events else None
    if events and not names:
        yield Baskets()
        return
    with _looking_up:
        kept = _by_model.setdefault(model, {})
        live = kept[names] = kept.pop(names) if names in kept else LiveBaskets(model, names)
        if len(kept) > _KEPT_EVENT_SETS:
            del kept[next(iter(kept))]  # the one that was used least recently
    with live.lock:
        yield (item is not None and live.by_scanning(item, count)) or live.current()
