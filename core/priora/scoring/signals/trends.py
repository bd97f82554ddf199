"""How many users have taken up each item, with their weight halving at several speeds.

A user counts once for an item, as of their latest positive event on it, so one person is never a trend. An
event later than the log's clock counts as happening now, until the clock passes it. The counts depend only on
which events there are, so workers agree however the log was batched.
"""

from typing import Any, NamedTuple

import numpy as np

from priora.clock import DAY, NO_TIME, SECOND
from priora.data.arrays import Floats, Ints, Mask, ensure_rows, pair_keys, pair_order
from priora.data.log_clock import LogClock
from priora.data.pair_filter import PairFilter
from priora.data.saved_state import SavedState
from priora.scoring.signals.activity import DISLIKE, EVENT_TYPES, POSITIVE, Activity

HALF_LIVES = (DAY // 24, DAY, 7 * DAY, 30 * DAY)
USERS, TIMED_USERS, REPEATERS, DISLIKERS, FIRST_EVENT_TYPE = range(5)
"""The columns of `Trends.tallies`, each a number of distinct users."""
TALLIES = FIRST_EVENT_TYPE + EVENT_TYPES
FLOOD = 200
"""A user with more positives than this on one item does not count for it at all."""
BLOCK = 64
"""The items that share a row of `Trends.peaks`."""

_TRENDING_WEIGHTS = (1, 1 / 8, 1 / 64, 1 / 512)
_EARLIER_WEIGHT, _POPULARITY_WEIGHT = 1e-2, 1e-5
_MIN_DOUBLINGS, _MAX_DOUBLINGS = -900, 200
_MAX_AHEAD = 1_000
_FEW_ROWS = 500
# Times are packed beside a pair's number, as seconds from well before the earliest that is accepted.
_TIME_BITS, _EARLIEST = 40, -(2**38)


class Increments(NamedTuple):
    """What each of some events adds to the counts."""

    user_index: Ints
    item_index: Ints
    tallies: Ints  # (events, TALLIES)
    times: Floats  # (events, 2): the user's latest time on the item after the event, and before it
    signs: Floats  # (events, 2): 1 and -1, or 0 where there is no such time or it has not changed
    timestamp: Ints  # NO_TIME unless the event is a positive

    def part(self, start: int, stop: int) -> "Increments":
        columns: list[Any] = [column[start:stop] for column in self]
        return Increments(*columns)


def increments(activity: Activity, rows: Ints) -> Increments:
    """The increments of these rows, each given the rows before it of the same user and item."""
    if 2 * len(rows) < len(activity.role):
        related = PairFilter(*activity.take(rows)[:2]).contains(*activity[:2]).nonzero()[0]
        activity, rows = activity.take(related), related.searchsorted(rows)
    pair = pair_keys(activity.user_index, activity.item_index)
    order = pair_order(pair)
    pair, role, timestamp = pair[order], activity.role[order], activity.timestamp[order]
    is_first = np.ones(len(pair), bool)
    is_first[1:] = pair[1:] != pair[:-1]
    base, is_flood = is_first.cumsum() << _TIME_BITS, np.zeros(len(pair), bool)
    is_positive = role >= POSITIVE
    if len(pair) > FLOOD and (pair[FLOOD:] == pair[:-FLOOD]).any():
        so_far = is_positive.cumsum()
        is_flood = so_far - np.maximum.accumulate((so_far - is_positive) * is_first) > FLOOD

    def running_max(values: Ints | Mask) -> tuple[Ints, Ints]:
        """Within each pair, the greatest value up to each row, and before it. It is 0 in a flood."""
        after = np.maximum.accumulate(base + values) - base
        after[is_flood] = 0
        return after, np.where(is_first, 0, np.concatenate([after[:1], after[:-1]]))

    is_positive &= ~is_flood
    seconds = np.where(is_positive & (timestamp != NO_TIME), timestamp // SECOND - _EARLIEST, 0)
    latest, earlier = running_max(seconds)
    flags = _flags(role, is_positive, seconds > 0)
    flags[REPEATERS] = (seconds > 0) & (earlier > 0) & (seconds != earlier)
    tallies = np.zeros((len(pair), TALLIES), np.int32)
    for column, flag in flags.items():
        if flag.any():
            tallies[:, column] = np.subtract(*running_max(flag))

    place = np.empty(len(activity.role), np.intp)
    place[order] = np.arange(len(order))
    place = place[rows]
    packed = np.stack([latest[place], earlier[place]], axis=1)
    signs = (packed > 0) * (packed[:, :1] != packed[:, 1:]) * np.array([1.0, -1.0])
    times = (packed + _EARLIEST) * float(SECOND)
    timestamp = np.where(is_positive[place], timestamp[place], NO_TIME)
    return Increments(
        activity.user_index[rows], activity.item_index[rows], tallies[place], times, signs, timestamp
    )


def _flags(role: Ints, is_positive: Mask, is_timed: Mask) -> dict[int, Mask]:
    """For each tally that a single event can earn, the events that do."""
    flags = {USERS: is_positive, TIMED_USERS: is_timed, DISLIKERS: role == DISLIKE}
    return flags | {FIRST_EVENT_TYPE + n: role == POSITIVE + 1 + n for n in range(EVENT_TYPES)}


class Counts(NamedTuple):
    """The arrays of `Trends`, by catalogue index. They are replaced together."""

    decayed: Floats  # float64 (items, half-lives): each user weighs 2 ** ((time - epoch) / half-life)
    peaks: Floats  # (items / BLOCK, half-lives + 1): bounds on a block's `decayed`, and on its users
    totals: Floats  # (half-lives + 1): the sums of the same over all items
    tallies: Ints  # int32 (items, TALLIES)
    spans: Floats  # (items, 2): the first and the last time at which anyone took the item up
    epoch: float


class Trends:
    """The counts of every item. `half_life_days`, if given, is one more speed, for `popularity`."""

    def __init__(self, half_life_days: float | None = None) -> None:
        self.clock = LogClock()
        self.half_lives = np.array([*HALF_LIVES, *([half_life_days * DAY] if half_life_days else [])])
        self.now = float(_EARLIEST * SECOND)
        speeds = len(self.half_lives)
        peaks, tallies = np.zeros((0, speeds + 1)), np.zeros((0, TALLIES), np.int32)
        self.counts = Counts(
            np.zeros((0, speeds)), peaks, np.zeros(speeds + 1), tallies, np.zeros((0, 2)), self.now
        )
        self._ahead: Floats = np.zeros((3, 0))  # the item, time and sign of what counts as happening now
        self._max_ahead = _MAX_AHEAD
        self.cache: dict[str, Floats] = {}  # of arrays that follow from the counts; replaced with each change

    def reserve(self, size: int) -> None:
        """Make room for this many items in all."""
        decayed, peaks, totals, tallies, spans, epoch = self.counts
        if size > len(decayed):
            known, decayed, spans = len(decayed), ensure_rows(decayed, size), ensure_rows(spans, size)
            spans[known:] = np.inf, -np.inf
            peaks = ensure_rows(peaks, len(decayed) // BLOCK + 1)
            self.counts = Counts(decayed, peaks, totals, ensure_rows(tallies, size), spans, epoch)
            self.cache = {}

    def saved(self, rows: int) -> SavedState:
        """The counts of so many items."""
        self.reserve(rows)
        decayed, peaks, totals, tallies, spans, epoch = self.counts
        return {
            "half_lives": self.half_lives,
            "counts": [
                decayed[:rows],
                peaks[: rows // BLOCK + 1],
                totals,
                tallies[:rows],
                spans[:rows],
                epoch,
            ],
            "clock": self.clock.saved(),
            "now": self.now,
            "ahead": self._ahead,
        }

    def restore(self, saved: SavedState) -> bool:
        """Take saved counts if they have the same half-lives, and return whether they do."""
        if not np.array_equal(saved["half_lives"], self.half_lives):
            return False
        self.counts, self.now, self._ahead = Counts(*saved["counts"]), saved["now"], saved["ahead"]
        self.clock.restore(saved["clock"])
        return True

    def add(self, new: Increments, sign: int = 1) -> None:
        """Count some events, or with a sign of -1 take them back."""
        before, items, counts = self.now, new.item_index, self.counts
        _add_rows(np.add, counts.tallies, items, sign * new.tallies)
        counts.totals[-1] += sign * new.tallies[:, USERS].sum()
        np.maximum.at(counts.peaks[:, -1], items // BLOCK, counts.tallies[items, USERS].astype(float))
        changed, column = new.signs.nonzero()
        rows = np.array([items[changed], new.times[changed, column], sign * new.signs[changed, column]])
        if sign > 0:
            timed = (new.timestamp != NO_TIME).nonzero()[0]
            self._note_times(new.user_index[timed], items[timed], new.timestamp[timed])
        self._decay(rows, before)
        self.cache = {}

    def add_all(self, activity: Activity) -> None:
        """Count the whole histories of some users. Most events are alone on their pair, and so are simple."""
        pair = pair_keys(activity.user_index, activity.item_index)
        order, is_repeated = pair_order(pair), np.zeros(len(pair), bool)
        again = (np.diff(pair[order]) == 0).nonzero()[0]
        is_repeated[order[again]] = is_repeated[order[again + 1]] = True
        self._add_lone(activity.take(~is_repeated))
        repeated = activity.take(is_repeated)
        self.add(increments(repeated, np.arange(len(repeated.role))))

    def merge(self, other: "Trends") -> None:
        """Add the counts of other users, over as many items. `other` is used up."""
        self.clock.merge(other.clock)
        now = max(self.now, other.now, float(self.clock.now))
        for part in self, other:
            before, part.now = part.now, now
            part._decay(np.zeros((3, 0)), before)
        (decayed, peaks, totals, tallies, spans, epoch), theirs = self.counts, other.counts
        scales = np.append(self._weights(theirs.epoch, epoch), 1)
        decayed += theirs.decayed * scales[:-1]
        totals += theirs.totals * scales
        tallies += theirs.tallies
        spans[:, 0], spans[:, 1] = (
            np.minimum(spans, theirs.spans)[:, 0],
            np.maximum(spans, theirs.spans)[:, 1],
        )
        _add_rows(np.maximum, peaks, np.arange(len(decayed)) // BLOCK, np.c_[decayed, tallies[:, USERS]])
        self._ahead, self.cache = _merged(np.concatenate([self._ahead, other._ahead], axis=1)), {}

    def trending(self, size: int) -> Floats:
        """A score for what many users are taking up now. Where nothing is, it orders by popularity."""
        scores = self.cache
        if "trending" not in scores:
            scores["trending"] = self._filled(self._unfilled())
        return _padded(scores["trending"], size)

    def is_trending(self, size: int) -> Mask:
        """Which items owe some of their `trending` score to a trend, and not all of it to popularity."""
        return _padded(self._unfilled(), size) > 0

    def popularity(self, size: int) -> Floats:
        """log(1 + users), where a user's weight halves every `half_life_days`, unless they have no time."""
        scores, tallies = self.cache, self.counts.tallies
        if "popularity" not in scores:
            users = (
                self._at(self.clock.latest)[: len(tallies), -1] + tallies[:, USERS] - tallies[:, TIMED_USERS]
            )
            scores["popularity"] = self._filled(np.log1p(users))
        return _padded(scores["popularity"], size)

    def recent_users(self, item: int) -> tuple[Floats, Floats]:
        """An item's users of about the last hour, day and week, and those due by its share of the month."""
        decayed = self._at(self.clock.latest)
        if item >= len(decayed):
            return np.zeros(3), np.zeros(3)
        own, everyone = decayed[item], decayed.sum(axis=0)
        return own[:3], everyone[:3] * own[3] / max(everyone[3], 1)

    def _add_lone(self, activity: Activity) -> None:
        """As `add`, of events whose user has no other on their item."""
        before, counts, (users, items, role, timestamp) = self.now, self.counts, activity
        is_timed = (role >= POSITIVE) & (timestamp != NO_TIME)
        for column, flag in _flags(role, role >= POSITIVE, is_timed).items():
            np.add.at(counts.tallies[:, column], items[flag], np.int32(1))
        counts.totals[-1] += np.count_nonzero(role >= POSITIVE)
        np.maximum.at(counts.peaks[:, -1], items // BLOCK, counts.tallies[items, USERS].astype(float))
        self._note_times(users[is_timed], items := items[is_timed], timestamp := timestamp[is_timed])
        self._decay(np.array([items, timestamp // SECOND * float(SECOND), np.ones(len(items))]), before)

    def _note_times(self, users: Ints, items: Ints, timestamp: Ints) -> None:
        """Take the times of some positives into the items' spans, and into the clock."""
        np.minimum.at(self.counts.spans[:, 0], items, times := timestamp.astype(float))
        np.maximum.at(self.counts.spans[:, 1], items, times)
        self.clock.advance(users, timestamp)
        self.now = max(self.now, float(self.clock.now))

    def _decay(self, new: Floats, before: float) -> None:
        """Add the weights of new rows, and bring those that were ahead of the clock up to date."""
        counts, ahead = self.counts, self._ahead
        if self.now - counts.epoch > _MAX_DOUBLINGS * self.half_lives.min():
            scales = np.append(self._weights(counts.epoch, self.now), 1)
            scaled = counts.decayed * scales[:-1], counts.peaks * scales, counts.totals * scales
            counts = self.counts = Counts(*scaled, counts.tallies, counts.spans, self.now)
        rows = np.concatenate([ahead, new], axis=1)
        items, times, signs = rows[0].astype(np.intp), rows[1], rows[2]
        weights = self._weights(np.minimum(times, self.now)[:, None], counts.epoch)
        weights[: ahead.shape[1]] -= self._weights(before, counts.epoch)
        weights *= signs[:, None]
        _add_rows(np.add, counts.decayed, items, weights)
        _add_rows(np.maximum, counts.peaks, items // BLOCK, counts.decayed[items])
        counts.totals[:-1] += weights.sum(axis=0)
        self._ahead = rows[:, times > self.now]
        if self._ahead.shape[1] > self._max_ahead:
            self._ahead = _merged(self._ahead)
            self._max_ahead = max(_MAX_AHEAD, 2 * self._ahead.shape[1])

    def _at(self, time: int) -> Floats:
        """The decayed counts as of a time, or of now if that is later."""
        counts, (items, times, signs), now = self.counts, self._ahead, self.now
        latest = max(now, float(time))
        decayed = counts.decayed * self._weights(counts.epoch, latest)
        missing = self._weights(np.minimum(times, latest)[:, None], latest) - self._weights(now, latest)
        _add_rows(np.add, decayed, items.astype(np.intp), missing * signs[:, None])
        return decayed.round(9).clip(0)  # rounding errors differ between workers, and must break no tie

    def _unfilled(self) -> Floats:
        found = _trend(self._at(self.clock.latest))
        if NO_TIME < self.clock.now < self.clock.latest:  # a few users are far ahead of the log
            found += _EARLIER_WEIGHT * _trend(self._at(self.clock.now))
        return found

    def _filled(self, scores: Floats) -> Floats:
        users = self.counts.tallies[: len(scores), USERS]
        filled: Floats = (scores + _POPULARITY_WEIGHT * np.log1p(users)).astype(np.float32)
        return filled

    def _weights(self, times: Floats | float, epoch: float) -> Floats:
        doublings = np.divide(times - epoch, self.half_lives, order="F")  # long inner loops are faster
        # Underflowing takes many times as long.
        weights: Floats = np.exp2(np.maximum(doublings, _MIN_DOUBLINGS)) * (doublings > _MIN_DOUBLINGS)
        return weights


def _trend(decayed: Floats) -> Floats:
    scores: Floats = np.vecdot(np.maximum(decayed[:, : len(HALF_LIVES)] - 1, 0), _TRENDING_WEIGHTS)
    return scores


def _add_rows(operation: np.ufunc, table: np.ndarray, rows: Ints, values: np.ndarray) -> None:
    """`operation.at` on the leading columns of some rows. In one dimension it is many times faster."""
    if len(rows) > _FEW_ROWS:
        for column in range(values.shape[1]):
            operation.at(table[:, column], rows, values[:, column])
        return
    cells = rows[:, None] * table.shape[1] + np.arange(values.shape[1])
    operation.at(table.reshape(-1), cells.ravel(), values.ravel())


def _merged(rows: Floats) -> Floats:
    """Rows of item, time and sign, with those that cancel each other left out."""
    keys, index = np.unique(rows[:2], axis=1, return_inverse=True)
    signs = np.bincount(index, rows[2])
    return np.vstack([keys, signs])[:, signs != 0]


def _padded(scores: Floats, size: int) -> Floats:
    padded = np.zeros(size, np.float32)
    padded[: len(scores)] = scores[:size]
    return padded
