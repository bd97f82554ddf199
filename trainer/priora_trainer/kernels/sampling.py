"""The order of positives and the choice of negatives, for stochastic gradient descent.

Every epoch cuts the items into random *groups*, in which each has a *slot*. Users sit in *squads* of 64, so
one word for each slot tells which of a squad's users have its item, and checking a negative takes one shift.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from priora.data.arrays import Ints
from priora_trainer.kernels.compiler import kernel, subroutine

SQUAD = 64
UNIT_WEIGHT = 32  # a weight is one byte, in which this stands for 1
POSITIVE = np.dtype([("slot", "u4"), ("seat", "u1"), ("weight", "u1")])
# The columns of an example. Each from NEGATIVES on holds an item that the user does not have.
USER, WEIGHT, ITEM, NEGATIVES = range(4)

# A user who needs this many draws for each negative is taken to have the whole group.
_MOST_TRIES = 200


@kernel
def deal(
    indptr: Ints,
    indices: Ints,
    weights: Ints,
    slot_of: Ints,
    group_of: Ints,
    squads: Ints,
    seed: int,
    positives: NDArray[Any],
    starts: Ints,
) -> None:
    """Sort each squad's positives by the group of their item, in random order within a group.

    Squad q then has those of group g in `positives[starts[q, g]:starts[q, g + 1]]`.
    """
    ends = np.empty(starts.shape[1] - 1, np.uint64)
    for squad in squads:
        first, last = squad * SQUAD, min(squad * SQUAD + SQUAD, len(indptr) - 1)
        for group in range(len(ends)):
            ends[group] = 0
        for at in range(np.uint64(indptr[first]), np.uint64(indptr[last])):
            ends[group_of[np.uint32(indices[at])]] += np.uint64(1)
        starts[squad, 0] = indptr[first]
        for group in range(len(ends)):
            starts[squad, group + 1] = starts[squad, group] + ends[group]
            ends[group] = starts[squad, group]
        for user in range(first, last):
            for at in range(np.uint64(indptr[user]), np.uint64(indptr[user + 1])):
                item = np.uint32(indices[at])
                start, end = starts[squad, group_of[item]], ends[group_of[item]]
                ends[group_of[item]] = after = end + np.uint64(1)
                # Fisher and Yates's shuffle, inside out: the newcomer displaces a random one to the end.
                moved, new = positives[end], positives[start + _uniform(seed, at, 0, after - start)]
                moved.slot, moved.seat, moved.weight = new.slot, new.seat, new.weight
                new.slot, new.seat, new.weight = slot_of[item], user - first, weights[at]


@kernel
def draw(
    positives: NDArray[Any], starts: Ints, squads: Ints, group: int, members: Ints, negatives: int, seed: int
) -> Ints:
    """An example for each of the squads' positives in a group, with uniform negatives from its `members`.

    A positive whose user has nothing else left in the group sits this epoch out.
    """
    size = np.int64(0)
    for squad in squads:
        size += np.int64(starts[squad, group + 1] - starts[squad, group])
    examples, seen_by = np.empty((size, NEGATIVES + negatives), np.uint32), np.empty(len(members), np.uint64)
    for slot in range(len(members)):
        seen_by[slot] = 0
    filled = 0
    for squad in squads:
        span = starts[squad, group], starts[squad, group + 1]
        filled = _draw_for_squad(positives, span, squad, members, seen_by, seed, examples, filled)
    return examples[:filled]


@subroutine
def _draw_for_squad(
    positives: NDArray[Any],
    span: tuple[int, int],
    squad: int,
    members: Ints,
    seen_by: Ints,
    seed: int,
    examples: Ints,
    filled: int,
) -> int:
    (start, stop), one, columns = span, np.uint64(1), np.uint64(examples.shape[1])
    for at in range(start, stop):
        seen_by[positives[at].slot] |= one << positives[at].seat
    for at in range(start, stop):
        positive, example = positives[at], examples[np.uint64(filled)]
        example[USER], example[WEIGHT] = squad * SQUAD + positive.seat, positive.weight
        example[ITEM] = members[positive.slot]
        column, tries = np.uint64(NEGATIVES), 0
        while column < columns and tries < _MOST_TRIES * (np.int64(column) - ITEM):
            slot = _uniform(seed, at, tries, len(members))
            example[column] = members[slot]
            column += ~seen_by[slot] >> positive.seat & one
            tries += 1
        filled += int(column == columns)
    for at in range(start, stop):
        seen_by[positives[at].slot] = 0
    return filled


@subroutine
def _uniform(seed: int, position: Any, attempt: int, size: Any) -> Any:
    """A random number below `size`. Being a hash, it does not depend on which thread asks, or when."""
    half = np.uint64(32)
    bits = np.uint64(seed + (np.int64(position) << 24) + attempt) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> half) * np.uint64(0xD6E8FEB86659FD93)
    return (bits >> half) * np.uint64(size) >> half
