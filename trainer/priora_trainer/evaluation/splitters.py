"""Ways to choose the events that a fit does not see.

Except at a cutoff in time, a pair of user and item is held out with all its events or with none, so a
repeat purchase cannot give away the answer.
"""

import math
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
from numpy.random import Generator

from priora.clock import NO_TIME
from priora.data.arrays import Ints, Mask
from priora.data.interactions import Events
from priora.errors import InvalidInput

SplitKind: TypeAlias = Literal["recent", "time", "random", "leave-last-out", "replay"]
_SHARE = 0.1


def hold_out(events: Events, kind: SplitKind, share: float | None = None, seed: int = 0) -> tuple[Mask, str]:
    """Which events to hold out, and the name of the split, which may not be `kind` without timestamps."""
    share, rng = share or _SHARE, np.random.default_rng(seed)
    if kind in ("time", "replay"):
        return _after_cutoff(events.timestamp, share, kind), kind
    if kind == "leave-last-out":
        is_test = _last_of_each_user(events, rng, share=0, at_least=1, by_time=True)
        return is_test, kind if has_times(events) else "leave-one-out"
    by_time = kind == "recent" and has_times(events)
    return _last_of_each_user(events, rng, share, 0, by_time), "recent" if by_time else "random"


def hold_out_recent_sample(
    events: Events, usable: Mask, max_users: int, rng: Generator, favoured: Mask | None = None
) -> Mask:
    """The `recent` split of the usable events, for a sample of users. Up to half have a favoured event."""
    counts = np.bincount(events.user_index[usable], minlength=events.user_index.max() + 1)
    eligible = (counts > 1) & (_round_randomly(counts * _SHARE, rng) > 0)
    users = rng.permutation(np.flatnonzero(eligible))
    sampled = np.zeros(len(counts), bool)
    if favoured is not None:
        sampled[users[np.isin(users, events.user_index[favoured])][: max_users // 2]] = True
    sampled[users[~sampled[users]][: max_users - sampled.sum()]] = True

    is_test = sampled[events.user_index]
    rows = np.flatnonzero(is_test)
    theirs = events.take(rows)
    is_test[rows] = _last_of_each_user(theirs, rng, _SHARE, at_least=1, by_time=True, usable=usable[rows])
    return is_test


def latest(timestamp: Ints, count: int) -> Mask:
    """The newest `count` of the timed events and any that tie with them, but none of the very first time."""
    place = len(timestamp) - min(max(count, 1), len(timestamp))
    first = timestamp.min(initial=timestamp.max(), where=timestamp != NO_TIME)
    is_latest: Mask = timestamp >= max(np.partition(timestamp, place)[place], first + 1)
    return is_latest


def has_times(events: Events) -> bool:
    return bool(events.timestamp.max(initial=NO_TIME) != NO_TIME)


def without_times(events: Events) -> Events:
    return replace(events, timestamp=np.broadcast_to(np.int64(NO_TIME), len(events)))


def _last_of_each_user(
    events: Events, rng: Generator, share: float, at_least: int, by_time: bool, usable: Mask | None = None
) -> Mask:
    """The pairs that each user began last, leaving at least one. A pair with no time counts as the oldest."""
    keys = events.user_index.astype(np.int64) << 32 | events.item_index
    pairs, pair_of_event = np.unique(keys, return_inverse=True)
    began = np.full(len(pairs), np.iinfo(np.int64).max)
    counted = slice(None) if usable is None else usable
    if by_time:
        np.minimum.at(began, pair_of_event[counted], events.timestamp[counted])
    users = pairs >> 32
    eligible = np.zeros(len(pairs), bool)
    eligible[pair_of_event[counted]] = True
    counts = np.bincount(users, eligible)
    quota = np.minimum(np.maximum(_round_randomly(counts * share, rng), at_least), counts - 1)
    # Chance breaks ties, since the order of a file is often that of its item IDs.
    order = np.lexsort((rng.random(len(pairs)), began, eligible, users))
    is_test = np.zeros(len(pairs), bool)
    is_test[order] = np.cumsum(np.bincount(users))[users] - np.arange(len(pairs)) <= quota[users]
    return is_test[pair_of_event]


def _after_cutoff(timestamp: Ints, share: float, kind: str) -> Mask:
    """The newest share of the timed events. Those of one moment stay together."""
    times = timestamp[timestamp != NO_TIME]
    if not len(times) or times.min() == times.max():
        raise InvalidInput(f"a {kind} split needs interactions with different timestamps; use a random split")
    return latest(timestamp, len(times) - math.ceil((1 - share) * (len(times) - 1)))


def _round_randomly(amounts: np.ndarray, rng: Generator) -> Ints:
    """Round up or down at random, so that users with few interactions give their share too."""
    whole: Ints = (amounts + rng.random(len(amounts))).astype(np.int64)
    return whole
