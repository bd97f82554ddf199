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
from priora_trainer.execution.partitions import Parts, collect, concatenated, each, spread
from priora_trainer.log import count_by_user, latest_time, of_users, take, take_column

SplitKind: TypeAlias = Literal["recent", "time", "random", "leave-last-out", "replay"]
_SHARE = 0.1
_SAMPLING_STRIDE = 16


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
    events: Parts[Events],
    usable: Parts[Mask],
    max_users: int,
    rng: Generator,
    favoured: Parts[Mask] | None = None,
) -> Parts[Mask]:
    """The `recent` split of the usable events, for a sample of users. Up to half have a favoured event."""
    counts = count_by_user(events, usable)
    eligible = (counts > 1) & (_round_randomly(counts * _SHARE, rng) > 0)
    users = rng.permutation(np.flatnonzero(eligible))
    sampled = np.zeros(len(counts), bool)
    if favoured is not None:
        sampled[users[count_by_user(events, favoured)[users] > 0][: max_users // 2]] = True
    sampled[users[~sampled[users]][: max_users - sampled.sum()]] = True

    # The sample's events are chosen from together, so that the split does not depend on the partitions.
    theirs = of_users(events, sampled)
    chosen = _last_of_each_user(take(events, theirs), rng, _SHARE, 1, True, take_column(usable, theirs))
    own = np.split(chosen, np.cumsum(collect(np.count_nonzero, theirs))[:-1])
    return each(_expanded, theirs, spread(own, events))


def _expanded(among: Mask, chosen: Mask) -> Mask:
    """A mask of all rows, from that of some."""
    mask = among.copy()
    mask[among] = chosen
    return mask


def latest(timestamp: Parts[Ints], count: int) -> Parts[Mask]:
    """The newest `count` of the timed events and any that tie with them, but none of the very first time."""
    newest = _newest(concatenated(each(_newest, timestamp, max(count, 1))), max(count, 1))
    last = newest.max()
    first = min(collect(lambda own: own.min(initial=last, where=own != NO_TIME), timestamp))
    return each(np.greater_equal, timestamp, max(newest.min(), first + 1))


def _newest(timestamp: Ints, count: int) -> Ints:
    """The `count` greatest times, in no order. Those of a sample give a floor, so that few are copied."""
    if len(timestamp) > 4 * _SAMPLING_STRIDE * count:
        timestamp = timestamp[timestamp >= _newest(timestamp[::_SAMPLING_STRIDE], count).min()]
    return np.partition(timestamp, max(len(timestamp) - count, 0))[-count:].copy()


def has_times(events: Parts[Events]) -> bool:
    return latest_time(events) != NO_TIME


def without_times(events: Parts[Events]) -> Parts[Events]:
    return each(lambda own: replace(own, timestamp=np.broadcast_to(np.int64(NO_TIME), len(own))), events)


def _last_of_each_user(
    events: Events, rng: Generator, share: float, at_least: int, by_time: bool, usable: Mask | None = None
) -> Mask:
    """The pairs that each user began last, leaving at least one. A pair with no time counts as the oldest."""
    keys = events.pairs()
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
    return concatenated(latest(timestamp, len(times) - math.ceil((1 - share) * (len(times) - 1))))


def _round_randomly(amounts: np.ndarray, rng: Generator) -> Ints:
    """Round up or down at random, so that users with few interactions give their share too."""
    whole: Ints = (amounts + rng.random(len(amounts))).astype(np.int64)
    return whole
