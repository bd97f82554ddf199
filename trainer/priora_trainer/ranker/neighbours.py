"""Counting each item's neighbours: the items that follow it, or go together with it."""

from collections.abc import Iterable

import numpy as np

from priora.clock import DAY, NO_TIME
from priora.data.arrays import Floats, Ints, count_each, grouping_order, offsets, pair_order
from priora.scoring.kernels import pairs
from priora.scoring.ranker import SavedNeighbours
from priora.scoring.signals.activity import POSITIVE, Activity
from priora.scoring.signals.neighbours import empty_pool
from priora_trainer.execution.partitions import Parts, each, gather, partition_count, total, unzip
from priora_trainer.execution.threads import Workers, even_runs
from priora_trainer.ranker.item_tables import ItemTable, merged, neighbour_limits, partition_limits

_SAVED_IN_ALL = 4_000_000
_RARE = 20  # events added to a neighbour's own, by whose root its strength is divided
_SURPLUS = 3
_TASKS = 16


def sequences_of(blocks: Iterable[Activity], at_most: int) -> pairs.Sequences:
    """The sequences of blocks that have no more than so many events in all."""
    columns, size = [np.empty(at_most, kind) for kind in (np.int32, np.float32, bool, np.uint8)], 0
    for block in map(_sequences, blocks):
        for column, values in zip(columns, block, strict=True):
            column[size : size + len(values)] = values
        size += len(block.items)
    return pairs.Sequences(*(column[:size] for column in columns))


def count_neighbours(sequences: Parts[pairs.Sequences], size: int, workers: Workers) -> SavedNeighbours:
    """The strongest neighbours of each of `size` items."""
    counts = total(lambda own: count_each(own.items, size), sequences)
    limits, scales = neighbour_limits(counts, _SAVED_IN_ALL), ((counts + _RARE) ** -0.5).astype(np.float32)
    own_limits, others = partition_limits(limits, sequences, _SURPLUS), partition_count(sequences) - 1
    tables, totals = unzip(each(_count, sequences, own_limits, scales, others, workers), 2)
    indptr, items, weights = merged(tables, limits, pairs.MIX, scales)
    kept = items >= 0
    return SavedNeighbours(offsets(kept)[indptr], items[kept], weights[kept], np.sum(gather(totals), axis=0))


def _count(
    sequences: pairs.Sequences, limits: Ints, scales: Floats, other_partitions: int, workers: Workers
) -> tuple[ItemTable, Floats]:
    """A partition's table, and each item's weights over all its pairs."""
    places, starts = grouping_order(sequences.items), offsets(count_each(sequences.items, len(limits)))
    indptr, totals = offsets(limits), np.zeros((len(limits), 2), np.float32)
    found = ItemTable(indptr, np.full(indptr[-1], -1, np.int32), np.zeros((indptr[-1], 2), np.float32))
    arrays = sequences, starts, places, limits, scales, other_partitions
    table = pairs.Table(*found, totals, np.zeros(0, np.int32), *empty_pool(0))
    workers.map(lambda run: pairs.count_pairs(*arrays, *run, table), even_runs(starts, _TASKS))
    return found, totals


def _time_order(users: Ints, times: Ints, ties: Ints) -> Ints:
    """The order by user, time and `ties`. In a log stored in time order, only ties need sorting."""
    is_new_user = users[1:] > users[:-1]
    if not (is_new_user | ((users[1:] == users[:-1]) & (times[1:] >= times[:-1]))).all():
        return np.lexsort((ties, times, users))
    baskets = offsets(is_new_user | (times[1:] != times[:-1]))[: len(users)]
    return pair_order(baskets << 32 | ties)


def _sequences(activity: Activity) -> pairs.Sequences:
    users, items, _, times = activity.take(activity.role >= POSITIVE)
    # A basket is shuffled, since the order of a file is often that of its item IDs.
    order = _time_order(
        users, times, np.random.default_rng(0).integers(2**16, size=len(users), dtype=np.uint16)
    )
    items, times = items[order], times[order]
    gaps = np.full(len(items), pairs.NEW_USER, np.float32)
    hours = np.where(times[:-1] == NO_TIME, pairs.UNKNOWN_GAP, (times[1:] - times[:-1]) / (DAY / 24))
    gaps[1:] = np.where(users[1:] != users[:-1], pairs.NEW_USER, hours * (times[1:] != times[:-1]))
    by_item = grouping_order(items)
    earlier, later = by_item[:-1], by_item[1:]
    again = (items[earlier] == items[later]) & (users[earlier] == users[later])
    is_first, recurs_in = np.ones(len(items), bool), np.full(len(items), 255, np.uint8)
    is_first[later[again]], recurs_in[earlier[again]] = False, (later[again] - earlier[again]).clip(max=255)
    return pairs.Sequences(items, gaps, is_first, recurs_in)
