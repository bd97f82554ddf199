"""Tables that keep each item's strongest neighbours, counted by partition and then merged.

A partition cannot know which neighbours are strongest overall, so it keeps more than are wanted. What falls
off its list is lost, so on a cluster a weak entry may be somewhat too low.
"""

from typing import NamedTuple

import numpy as np

from priora.data.arrays import Floats, Ints, offsets
from priora.scoring.kernels.pairs import WINDOW
from priora_trainer.execution.partitions import (
    Parts,
    concatenated,
    each,
    exchange,
    gather,
    partition_count,
    spread,
    unzip,
)
from priora_trainer.execution.threads import even_runs
from priora_trainer.kernels.merging import merge_rows

_MOST, _FEWEST = 128, 6  # neighbours of one item


class ItemTable(NamedTuple):
    """Item i's neighbours are `items[indptr[i]:indptr[i + 1]]`, with -1 in any spare places."""

    indptr: Ints
    items: Ints  # int32
    weights: Floats  # (entries, columns)

    def take_run(self, first: int, stop: int) -> "ItemTable":
        entries = slice(self.indptr[first], self.indptr[stop])
        return ItemTable(
            self.indptr[first : stop + 1] - entries.start, self.items[entries], self.weights[entries]
        )


def neighbour_limits(counts: Ints, in_all: int) -> Ints:
    """How many neighbours each item keeps. In a large catalogue, the rarer items keep fewer."""
    per_event, fewest = 2.0 * WINDOW, np.where(counts > 0, _FEWEST, 0)
    while (limits := (per_event * counts).clip(fewest, _MOST).astype(np.int64)).sum() > max(
        in_all, 1.25 * fewest.sum()
    ):
        per_event *= 0.8
    return limits


def partition_limits(limits: Ints, like: object, surplus: int) -> Ints:
    """Each item's limit in each partition of `like`: if there are several, `surplus` times as many."""
    return limits if partition_count(like) == 1 else surplus * limits


def merged(tables: Parts[ItemTable], limits: Ints, mix: Floats, scales: Floats) -> ItemTable:
    """The tables' sum, cut to the limits by strength: the `mix` of the weights, times the item's scale."""
    if (partitions := partition_count(tables)) == 1:
        return gather(tables)[0]
    runs = even_runs(offsets(limits), partitions)
    runs += [(0, 0)] * (partitions - len(runs))
    pieces = exchange(lambda to, own: own.take_run(*runs[to]), tables)
    own_limits = spread([limits[first:stop] for first, stop in runs], tables)
    _, items, weights = unzip(each(_merge, pieces, own_limits, mix, scales), 3)
    return ItemTable(offsets(limits), concatenated(items), concatenated(weights))


def _merge(pieces: list[ItemTable], limits: Ints, mix: Floats, scales: Floats) -> ItemTable:
    indptrs, items, weights = zip(*pieces, strict=True)
    starts, indptr = np.array(indptrs) + offsets(np.array([*map(len, items)]))[:-1, None], offsets(limits)
    table = ItemTable(indptr, np.full(indptr[-1], -1, np.int32), np.zeros((indptr[-1], len(mix)), np.float32))
    merge_rows(starts, np.concatenate(items), np.concatenate(weights), mix, scales, *table)
    return table
