"""A log divided into a past to train on and a future to predict, one moment at a time.

A moment is all that one user did at one timestamp. What may be known before it is everything earlier.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priora.data.arrays import Ints, Mask
from priora.data.catalogue import Item
from priora.data.changes import Changes
from priora.data.feedback import FeedbackRules
from priora.data.interactions import Events, History, Snapshot
from priora.data.pair_filter import PairFilter
from priora.scoring.kernels.pairs import WINDOW
from priora.scoring.signals.activity import POSITIVE, Roles
from priora_trainer.execution.partitions import Parts, each
from priora_trainer.log import Log, count_by_item, count_by_user, negated, take

_EVENTS_AT_ONCE = 1 << 20


class Moments(NamedTuple):
    """In time order. Users and items are numbered as in the snapshot."""

    known: Ints  # how many of the future's events are earlier
    user_index: Ints
    indptr: Ints
    items: Ints  # what each moment's user took up, of the items that their list might have held

    def relevant(self, moment: int) -> Ints:
        return self.items[self.indptr[moment] : self.indptr[moment + 1]]


@dataclass(frozen=True, eq=False)
class Replay:
    """A snapshot with some events marked as the future. Without times, none of those is ever known."""

    snapshot: Log
    rules: FeedbackRules
    is_future: Parts[Mask]

    @cached_property
    def future(self) -> Events:
        """The future's events, in time order."""
        future = take(self.snapshot.events, self.is_future)
        return future.take(future.timestamp.argsort(kind="stable"))

    @cached_property
    def past_users(self) -> Ints:
        """The snapshot's rows of the users who have an event in the past."""
        return count_by_user(self.snapshot.events, negated(self.is_future)).nonzero()[0]

    @cached_property
    def past_items(self) -> Ints:
        return count_by_item(
            self.snapshot.events, negated(self.is_future), len(self.snapshot.items)
        ).nonzero()[0]

    def past(self) -> Snapshot:
        """The snapshot as it was, without the users and items that had no event yet."""
        whole, events = self.snapshot, take(self.snapshot.events, negated(self.is_future))
        users, kept = self.past_users, whole.with_items(self.past_items)
        _renumber(events.user_index, users)
        _renumber(events.item_index, self.past_items)
        tags = whole.user_tags.take(users), kept.item_tags
        return Snapshot(whole.users.take(users), kept.items, events, *tags, item_content=kept.item_content)

    def history(self, users: Ints) -> History:
        """The past of these users, and of the others as much as counting their future events needs.

        It has the past's items, and all the snapshot's users.
        """
        whole, is_whole = self.snapshot, np.zeros(len(self.snapshot.users), bool)
        is_whole[users] = True
        known = is_whole, Roles(self.rules), *self.future.columns[:2]
        events = take(whole.events, each(_is_needed, whole.events, self.is_future, *known))
        _renumber(events.item_index, self.past_items)
        return History.of(whole.with_items(self.past_items).with_columns(events, None, None))

    @cached_property
    def moments(self) -> Moments:
        """Every moment at which a user took up an item that was not excluded for them."""
        future, rng = self.future, np.random.default_rng(0)
        known = future.timestamp.searchsorted(future.timestamp)
        rows = ((Roles(self.rules).of(future) >= POSITIVE) & ~self._is_excluded(known)).nonzero()[0]
        # Chance orders the users of one timestamp, since any part of the moments should be a fair sample.
        turn = rng.permutation(len(self.snapshot.users))[future.user_index[rows]]
        keys = known[rows] << 32 | turn
        order = np.lexsort((future.item_index[rows], keys))
        rows, keys = rows[order], keys[order]
        is_distinct = (np.diff(keys, prepend=-1) != 0) | (np.diff(future.item_index[rows], prepend=-1) != 0)
        rows, keys = rows[is_distinct], keys[is_distinct]
        starts = np.diff(keys, prepend=-1).nonzero()[0]
        first = rows[starts]
        return Moments(
            known[first], future.user_index[first], np.append(starts, len(rows)), future.item_index[rows]
        )

    def changes(self, rows: slice, is_known: Callable[[str], bool]) -> Changes:
        """Some of the future's events, as a service would read them, with the tags of their unknown items."""
        events, users, items = self.future.take(rows), self.snapshot.users, self.snapshot.items
        user_rows, user_index = np.unique(events.user_index, return_inverse=True)
        item_rows, item_index = np.unique(events.item_index, return_inverse=True)
        ids = [users[row] for row in user_rows.tolist()], [items[row] for row in item_rows.tolist()]
        events = replace(events, user_index=user_index, item_index=item_index)
        tags, named = self.snapshot.item_tags, zip(ids[1], item_rows.tolist(), strict=True)
        new = [Item(id_, tags=tags[row]) for id_, row in named if self.snapshot.content and not is_known(id_)]
        return Changes(0, (), *ids, events, np.zeros(len(events), np.int64), new, ())

    def _is_excluded(self, known: Ints) -> Mask:
        """Which of the future's events are on an item that an earlier event took off the user's lists."""
        future, events = self.future, self.snapshot.events
        pairs, pair_index = np.unique(future.pairs(), return_inverse=True)
        since, is_seen = np.full(len(pairs), len(future)), self.rules.seen(future)
        np.minimum.at(since, pair_index[is_seen], known[is_seen])
        earlier = take(events, each(_is_past_on, events, self.is_future, *future.columns[:2]))
        since[np.isin(pairs, earlier.take(self.rules.seen(earlier)).pairs())] = -1
        is_excluded: Mask = since[pair_index] < known
        return is_excluded


def _is_past_on(events: Events, is_future: Mask, users: Ints, items: Ints) -> Mask:
    """Which events of the past are on these pairs of user and item. It lets a few others through."""
    is_on = PairFilter(users, items).contains(events.user_index, events.item_index)
    is_on[is_future] = False
    return is_on


def _is_needed(
    events: Events, is_future: Mask, is_whole: Mask, roles: Roles, users: Ints, items: Ints
) -> Mask:
    """The past of the whole users. For a future pair, the past on it and its user's latest positives."""
    is_needed, is_active = _is_past_on(events, is_future, users, items), np.zeros_like(is_whole)
    is_active[users] = True
    for run in events.user_runs(_EVENTS_AT_ONCE):
        some, is_past, needed = events.take(run), ~is_future[run], is_needed[run]
        is_own, is_other = is_whole[some.user_index], is_active[some.user_index]
        needed[:] = is_past & (is_own | (needed & is_other))
        rows = (is_past & is_other & ~is_own & (roles.of(some) >= POSITIVE)).nonzero()[0]
        rows = rows[np.lexsort((some.timestamp[rows], some.user_index[rows]))]
        later = np.append(some.user_index[rows], np.full(WINDOW, -1))[WINDOW:]
        needed[rows[later != some.user_index[rows]]] = True
    return is_needed


def _renumber(index: Ints, used: Ints) -> None:
    """Close the gaps in an index that has only the `used` numbers, in place."""
    numbers = np.zeros(used.max(initial=0) + 1, np.int32)
    numbers[used] = np.arange(len(used))
    index[:] = numbers[index]
