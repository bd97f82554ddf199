"""Counting pairs of items in users' histories: all at once for a version, and then event by event.

When a user first takes up an item, it pairs with each distinct item among their `WINDOW` positives before.
So a user counts once for a pair. A pair has two weights: how closely one item follows the other, and that
they go together at all. Events with one timestamp are a basket, and have no order.
"""

from typing import NamedTuple

import numpy as np

from priora.clock import DAY, NO_TIME
from priora.data.arrays import Floats, Ints, Mask
from priora.jit.compiler import atomic_kernel, inlined, kernel, subroutine
from priora.jit.vectors import prefetch
from priora.scoring.kernels import heap
from priora.scoring.kernels.logarithm import log

WINDOW = 30
FOLLOWS, TOGETHER = 0, 1
NEW_USER, UNKNOWN_GAP = -1.0, 1e5
"""In `Sequences.gaps`: the start of a user's events, and the hours after an event that has no time."""

_BACKWARD = 0.2  # the weight of following in reverse, and within a basket
_STEP_WEIGHTS = np.append(_BACKWARD, 1 / np.arange(1, WINDOW + 1)).astype(np.float32)
_FOLLOWS_FIRST = 20.0  # how much more following counts when neighbours compete for a place
MIX = np.array([_FOLLOWS_FIRST, 1], np.float32)
_BY_CHANCE = 1.5  # users of a pair in one partition, who say nothing of the other partitions
_LOOKBACK = 2_000  # events searched for an earlier one on the same item
_EVICTION_CHOICES = 8
_HOUR = DAY / 24


class Sequences(NamedTuple):
    """Every user's positives in time order, one user after another."""

    items: Ints  # int32
    gaps: Floats  # float32: the hours since the event before
    is_first: Mask  # of this user on this item
    recurs_in: Ints  # uint8: the steps to their next event on it, or over WINDOW


class Table(NamedTuple):
    """Each item's neighbours: those saved with the version, unless a row of the pool has replaced them."""

    indptr: Ints
    saved_items: Ints
    saved_weights: Floats  # (entries, 2)
    totals: Floats  # (items, 2): the weights of all of an item's pairs, kept or not
    row_of: Ints  # each item's row of the pool, or 0; row 0 is never used
    items: Ints  # (rows, width)
    weights: Floats  # (rows, width, 2)
    rows: Ints  # (rows, 4): the owner, the length, the next place to evict from, and whether used lately


_OWNER, LENGTH, _CURSOR, _USED = range(4)


@inlined
def _follows(steps: int, hours: float) -> np.float32:
    """How closely an item follows one that came so many baskets and hours before it."""
    weight: np.float32 = _STEP_WEIGHTS[steps] / (np.float32(1) + np.float32(0.1) * log(1 + hours))
    return weight


@kernel
def count_pairs(
    sequences: Sequences,
    starts: Ints,
    places: Ints,
    limits: Ints,
    scales: Floats,
    other_partitions: int,
    first: int,
    last: int,
    table: Table,
) -> None:
    """Fill the saved rows of the items `first` to `last`, each with its strongest neighbours.

    Item i is at `places[starts[i]:starts[i + 1]]` of the sequences. It has `limits[i]` entries. Those that
    it does not need get the item -1. A neighbour's strength is the `MIX` of its weights, times its scale.
    If other partitions have as many users, it is an estimate of the strength in all: a pair that is common
    here will be there too, and a lone one will not.
    """
    sums, met = np.zeros((len(limits), 2), np.float32), np.empty(len(limits) + 1, np.int32)
    strengths = np.empty(limits.max(), np.float32)
    for item in range(first, last):
        count = _sum_pairs(sequences, places[starts[item] : starts[item + 1]], sums, met)
        start = table.indptr[item]
        values, kept = strengths[: limits[item]], table.saved_items[start : start + limits[item]]
        heap.clear(values, kept, 0.0)
        for neighbour in met[:count]:
            follows, together = sums[neighbour, FOLLOWS], sums[neighbour, TOGETHER]
            table.totals[item, FOLLOWS] += follows
            table.totals[item, TOGETHER] += together
            strength = (_FOLLOWS_FIRST * follows + together) * scales[neighbour]
            if other_partitions:
                strength *= 1 + other_partitions * max(1 - _BY_CHANCE / together, 0)
            if strength > values[0]:
                heap.push(values, kept, strength, neighbour)
        for at, neighbour in enumerate(kept):
            table.saved_weights[start + at, FOLLOWS] = sums[neighbour, FOLLOWS]
            table.saved_weights[start + at, TOGETHER] = sums[neighbour, TOGETHER]
        for neighbour in met[:count]:
            sums[neighbour, FOLLOWS] = sums[neighbour, TOGETHER] = 0


@subroutine
def _sum_pairs(sequences: Sequences, places: Ints, sums: Floats, met: Ints) -> int:
    """Sum the pairs of the item at these places, by neighbour. Return how many neighbours are in `met`."""
    items, gaps, is_first, recurs_in = sequences
    count = 0
    for index in range(len(places)):
        upcoming = places[min(index + 4, len(places) - 1)]
        for ahead in range(upcoming - WINDOW, upcoming + WINDOW, 16):
            prefetch(items, ahead)
            prefetch(gaps, ahead)
        place = np.int64(places[index])
        for direction in range(1, -2 if is_first[place] else 0, -2):
            steps, hours, scale = 0, np.float32(0), np.float32(1 if direction > 0 else _BACKWARD)
            for distance in range(1, WINDOW + 1):
                other = place + direction * distance
                crossed = np.uint64(other + (direction < 0))
                if crossed == len(items) or gaps[crossed] == NEW_USER:
                    break
                steps, hours = steps + (gaps[crossed] > 0), hours + gaps[crossed]
                if (
                    is_first[np.uint64(max(place, other))]
                    and recurs_in[np.uint64(min(place, other))] > distance
                ):
                    neighbour = met[count] = np.uint32(items[np.uint64(other)])
                    count += sums[neighbour, TOGETHER] == 0
                    sums[neighbour, FOLLOWS] += _follows(steps, hours) * (scale if steps else np.float32(1))
                    sums[neighbour, TOGETHER] += np.float32(1)
    return count


@atomic_kernel
def add_pairs(
    users: Ints, items: Ints, roles: Ints, times: Ints, rows: Ints, sign: float, table: Table
) -> None:
    """Add the pairs that these rows of an `Activity` make with the rows before them, or take them back."""
    window, partners = np.empty(WINDOW + 1, np.int64), np.empty(WINDOW, np.int32)
    for row in rows:
        size = _window(users, items, roles, times, row, window) if roles[row] > 0 else 0
        _add_window(items, times, row, window[:size], partners, sign, table)


@subroutine
def _window(users: Ints, items: Ints, roles: Ints, times: Ints, row: int, window: Ints) -> int:
    """Find the latest positives up to a row's time, latest first. There are none if the row is a repeat."""
    size, user, item, time, oldest = 0, users[row], items[row], times[row], NO_TIME
    for before in range(row - 1, max(row - _LOOKBACK, 0) - 1, -1):
        other = np.uint64(before)
        if users[other] != user:
            break
        if items[other] == item and roles[other] > 0:
            return 0
        if (size < WINDOW or times[other] > oldest) and times[other] <= time and roles[other] > 0:
            at = size
            while at and times[window[at - 1]] < times[other]:
                window[at], at = window[at - 1], at - 1
            window[at], size = before, min(size + 1, WINDOW)
            oldest = times[window[size - 1]]
    return size


@subroutine
def _add_window(
    items: Ints, times: Ints, row: int, window: Ints, partners: Ints, sign: float, table: Table
) -> None:
    for at, other in enumerate(window):
        partners[at] = items[other]
        for column in range(0, table.items.shape[1], 16):
            prefetch(table.items, (table.row_of[partners[at]], column))
    steps, after = 0, times[row]
    for at, other in enumerate(window):
        steps, after = steps + (times[other] != after), times[other]
        if _find(partners, at, partners[at]) < 0:
            hours = UNKNOWN_GAP if after == NO_TIME else (times[row] - after) / _HOUR
            weight = sign * float(_follows(steps, hours if steps else 0.0))
            _add(table, partners[at], items[row], weight, sign)
            _add(table, items[row], partners[at], weight * (_BACKWARD if steps else 1), sign)


@inlined
def _find(items: Ints, length: int, item: int) -> int:
    """The item's place among the first `length`, or -1. With no early exit, the loop is vectorised."""
    found = np.int32(0)
    for at in range(length):
        found = np.int32(found | (np.int32(at + 1) if items[at] == item else np.int32(0)))
    return int(found) - 1


@inlined
def _add(table: Table, item: int, neighbour: int, follows: float, together: float) -> None:
    row = np.uint32(table.row_of[item] or _claim_row(table, item))
    weights, state = table.weights[row], table.rows[row]
    state[_USED], at = 1, _find(table.items[row], state[LENGTH], neighbour)
    table.totals[item, FOLLOWS] = max(table.totals[item, FOLLOWS] + follows, 0)
    table.totals[item, TOGETHER] = max(table.totals[item, TOGETHER] + together, 0)
    if at < 0 and together < 0:
        return
    if at < 0:
        at = state[LENGTH] if state[LENGTH] < len(weights) else _weakest(weights, state)
        state[LENGTH] = max(state[LENGTH], at + 1)
        table.items[row, at], weights[at, FOLLOWS], weights[at, TOGETHER] = neighbour, 0, 0
    weights[at, TOGETHER] = max(weights[at, TOGETHER] + together, 0)
    weights[at, FOLLOWS] = max(weights[at, FOLLOWS] + follows, 0) if weights[at, TOGETHER] else 0


@inlined
def _weakest(weights: Floats, state: Ints) -> int:
    """The weakest of the next few entries of a full row. Taking turns gives a new neighbour time to grow."""
    weakest, least = 0, np.inf
    for at in range(state[_CURSOR], state[_CURSOR] + _EVICTION_CHOICES):
        strength = _FOLLOWS_FIRST * weights[at, FOLLOWS] + weights[at, TOGETHER]
        if strength < least:
            weakest, least = at, strength
    state[_CURSOR] = (state[_CURSOR] + _EVICTION_CHOICES) % len(weights)
    return weakest


@subroutine
def _claim_row(table: Table, item: int) -> int:
    """Copy an item's saved neighbours into the pool. Once that is full, an idle item gives up its row."""
    rows, row = table.rows, table.rows[0, _CURSOR]
    while True:
        row = row % (len(rows) - 1) + 1
        if not rows[row, _USED]:
            break
        rows[row, _USED] = 0
    if table.row_of[rows[row, _OWNER]] == row:
        table.row_of[rows[row, _OWNER]] = 0
    saved = min(item, len(table.indptr) - 1)
    start, stop = table.indptr[saved], table.indptr[min(item + 1, len(table.indptr) - 1)]
    for at in range(stop - start):
        table.items[row, at] = table.saved_items[start + at]
        table.weights[row, at, FOLLOWS] = table.saved_weights[start + at, FOLLOWS]
        table.weights[row, at, TOGETHER] = table.saved_weights[start + at, TOGETHER]
    rows[row, _OWNER], rows[row, LENGTH], rows[row, _CURSOR] = item, stop - start, 0
    rows[0, _CURSOR] = table.row_of[item] = row
    return int(row)
