"""Users' histories in time order, cut into baskets and indexed by item."""

from typing import NamedTuple

import numpy as np

from priora.clock import NO_TIME, SECOND
from priora.data.arrays import Ints, Mask, ensure_rows, grouping_order, offsets, pair_keys, take_spans

MAX_BASKET = 250  # rows; a longer one is cut
MAX_HISTORY = 10_000  # of a user's rows, the latest are kept
MAX_REPEATS = 8  # of a user's rows on one item, the latest are indexed
_BASKET_GAP = 30 * 60 * SECOND
_RUN_RATIO = 4

_ROW = np.dtype(
    [
        ("user", "i4"),
        ("item", "i4"),
        ("second", "u4"),  # since 1970, or 0 for no time
        ("to_later", "u2"),  # how many rows on the user's next timestamp, or else the next user, begins
        ("place", "u1"),  # in the basket
        ("basket_size", "u1"),
        ("is_indexed", "?"),
    ]
)


class _Run(NamedTuple):
    """The index of some consecutive rows: `items[i]` is in `rows[indptr[i]:indptr[i + 1]]`, latest first."""

    start: int
    items: Ints
    indptr: Ints
    rows: Ints


class Baskets:
    """A table in which each user's rows are together. A basket is such rows with no gap over half an hour.

    A changed user is appended whole, which makes their earlier rows obsolete. As in a log-structured merge
    tree, the index is a few runs, each several times as long as the next, and merging drops obsolete rows.
    """

    def __init__(self) -> None:
        self.rows = np.zeros(0, _ROW)
        self.size = 0
        self.user_hashes: Ints = np.zeros(0, np.uint32)  # unlike users' numbers, the same on every worker
        self._first_row: Ints = np.zeros(0, np.int64)  # by user; their rows before it are obsolete
        self._runs: list[_Run] = []
        self._indexed = 0

    def replace(self, users: Ints, hashes: Ints, user: Ints, item: Ints, time: Ints) -> None:
        """Give these users new histories, from three columns in which rows of one time keep their order."""
        count = int(users.max(initial=0)) + 1
        self.user_hashes = ensure_rows(self.user_hashes, count)
        self._first_row = ensure_rows(self._first_row, count)
        self.user_hashes[users], self._first_row[users] = hashes, self.size
        order = grouping_order(user)
        is_first = changes(user[order])
        if not (is_first[1:] | (time[order[1:]] >= time[order[:-1]])).all():  # most logs are in time order
            order = np.lexsort((time, user))
        order = order[_to_end(is_first) <= MAX_HISTORY]
        self._append(_table(user[order], item[order], time[order]))

    def index(self) -> None:
        """Index what `replace` has added, together with the runs that are not much longer."""
        start = self._indexed
        while self._runs and start - self._runs[-1].start < _RUN_RATIO * (self.size - start):
            start = self._runs.pop().start
        if start < self._indexed:
            self._drop_obsolete(start)
        if start < self.size:
            rows = np.arange(start, self.size, dtype=np.int32)[self.rows["is_indexed"][start : self.size]]
            rows = rows[self._recency(rows).argsort()[::-1]]
            rows = rows[grouping_order(self.rows["item"][rows])]
            items = self.rows["item"][rows]
            firsts = changes(items).nonzero()[0]
            self._runs.append(_Run(start, items[firsts], np.append(firsts, len(rows)), rows))
        self._indexed = self.size

    def latest(self, items: Ints, count: int) -> Ints:
        """About `count` of the latest rows on each of these items, user by user, alike on every worker."""
        found = [self._latest_in(run, items.astype(np.int32), count + MAX_REPEATS) for run in self._runs]
        rows = np.concatenate([np.empty(0, np.int32), *found])
        item, recency = self.rows["item"][rows], self._recency(rows)
        order = recency.argsort()
        order = order[grouping_order(item[order])]
        # Counting from the last of a tie keeps all of it.
        is_first = changes(item[order])
        newer = _to_end(is_first) - _to_end(is_first | changes(recency[order]))
        rows = rows[order[newer < count]]
        keys = pair_keys(self.user_hashes[self.rows["user"][rows]], rows)
        return np.sort(keys).astype(np.uint32).astype(np.intp)

    def users_of(self, items: Ints) -> Ints:
        return np.unique(self.rows["user"][self.latest(items, self.size)])

    def belong_to(self, places: Ints, users: Ints) -> Mask:
        """Which of these places, that may be outside the table, hold a current row of the user beside it."""
        is_within = (places >= self._first_row[users]) & (places < self.size)
        belong: Mask = is_within & (self.rows["user"][places.clip(0, self.size - 1)] == users)
        return belong

    def _latest_in(self, run: _Run, items: Ints, count: int) -> Ints:
        """At least the `count` latest current rows that a run has on each item."""
        at = run.items.searchsorted(items).clip(max=len(run.items) - 1)
        at = at[run.items[at] == items]
        starts, stops, depth = run.indptr[at], run.indptr[at + 1], count
        while True:
            lengths = np.minimum(stops - starts, depth)
            indptr, places = take_spans(starts, starts + lengths)
            is_current = self._is_current(rows := run.rows[places])
            kept = np.diff(offsets(is_current)[indptr])
            if ((kept >= count) | (lengths == stops - starts)).all():
                current: Ints = rows[is_current]
                return current
            depth *= 2

    def _append(self, rows: np.ndarray) -> None:
        self.rows = ensure_rows(self.rows, self.size + len(rows))
        self.rows[self.size : self.size + len(rows)] = rows
        self.size += len(rows)

    def _drop_obsolete(self, start: int) -> None:
        is_current = self._is_current(np.arange(start, self.size, dtype=np.int32))
        current, self.size = self.rows[start : self.size].compress(is_current), start
        self._first_row[current["user"]] = start
        self._append(current)

    def _is_current(self, rows: Ints) -> Mask:
        is_current: Mask = rows >= self._first_row[self.rows["user"][rows]]
        return is_current

    def _recency(self, rows: Ints) -> Ints:
        """Sort keys by time. Among the users of one time, or of none, they give a fair sample."""
        keys = self.rows["second"][rows].astype(np.uint64)
        keys <<= 32
        keys |= self.user_hashes[self.rows["user"][rows]]
        return keys


def _table(user: Ints, item: Ints, time: Ints) -> np.ndarray:
    """The table's rows for whole histories that are in order of user and time."""
    rows, is_timed = np.zeros(len(user), _ROW), time != NO_TIME
    rows["user"], rows["item"] = user, item
    rows["second"] = seconds(time)
    rows["to_later"] = _to_end(changes(user) | changes(time) | ~is_timed)  # untimed rows follow as stored
    is_first = changes(user) | changes(is_timed)
    is_first[1:] |= np.diff(time) > _BASKET_GAP
    rows["place"] = _from_start(is_first) % MAX_BASKET
    rows["basket_size"] = rows["place"] + _to_end(rows["place"] == 0)
    by_item = grouping_order(item)
    rows["is_indexed"][by_item] = _to_end(changes(item[by_item]) | changes(user[by_item])) <= MAX_REPEATS
    return rows


def seconds(time: Ints) -> Ints:
    """Times as the table holds them."""
    return np.where(time != NO_TIME, (time // SECOND).clip(1, 2**32 - 1), 0)


def changes(values: Ints | Mask) -> Mask:
    """Where each stretch of equal values begins."""
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    return is_first


def _from_start(is_first: Mask) -> Ints:
    """How many places before each one its stretch has."""
    starts = is_first.nonzero()[0]
    return np.arange(len(is_first)) - starts.repeat(np.diff(starts, append=len(is_first)))


def _to_end(is_first: Mask) -> Ints:
    """How many places each one's stretch has from there on, itself included."""
    bounds = np.append(is_first.nonzero()[0], len(is_first))
    remaining: Ints = bounds[1:].repeat(np.diff(bounds)) - np.arange(len(is_first))
    return remaining
