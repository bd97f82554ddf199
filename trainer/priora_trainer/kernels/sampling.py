"""The order of positives and the choice of negatives, for stochastic gradient descent.

Every epoch gives each item a random *slot*, and cuts the slots into equal *groups*. Users sit in *squads* of
64, so that one word for each slot tells which of a squad's users have its item, and checking a negative is one
shift. A *block* is some squads with one group: it takes its positives and its negatives from that group alone,
so blocks of different squads and groups share no row and can run at once.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from priora.model.arrays import Ints
from priora_trainer.kernels.compiler import kernel

SQUAD = 64
UNIT_WEIGHT = 32  # weights are kept in a byte, as multiples of 1/32

PAIR = np.dtype([("slot", "u4"), ("seat", "u1"), ("weight", "u1")])
SLOT = np.dtype([("seen_by", "u8"), ("item", "u4"), ("bias", "f4"), ("rate", "f4"), ("penalty", "f4")])
USER = np.dtype([("bias", "f4"), ("rate", "f4"), ("penalty", "f4")])

Records: TypeAlias = NDArray[Any]


@kernel
def uniform(seed: int, pair: int, attempt: int, size: int) -> Any:
    """A random number below `size`. It is a hash of the arguments, so a kernel can look ahead at its draws."""
    bits = np.uint64(seed + (pair << 24) + attempt) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return (bits >> np.uint64(32)) * np.uint64(size) >> np.uint64(32)


@kernel
def deal(
    indptr: Ints,
    indices: Ints,
    weights: Ints,
    slot_of: Ints,
    group_of: Ints,
    squads: Ints,
    seed: int,
    pairs: Records,
    starts: Ints,
) -> None:
    """Sort each squad's positives by group, in random order within one.

    Squad q then has those of group g in `pairs[starts[q, g]:starts[q, g + 1]]`, with slots counted from the
    start of the group. `slot_of` and `group_of` are by item.
    """
    groups = starts.shape[1] - 1
    ends = np.empty(groups, np.uint64)
    for squad in squads:
        first, last = squad * SQUAD, min(squad * SQUAD + SQUAD, len(indptr) - 1)
        for group in range(groups):
            ends[group] = 0
        for item in indices[indptr[first] : indptr[last]]:
            ends[group_of[np.uint32(item)]] += np.uint64(1)
        bounds = starts[squad]
        bounds[0] = indptr[first]
        for group in range(groups):
            bounds[group + 1] = bounds[group] + ends[group]
            ends[group] = bounds[group]
        for user in range(first, last):
            for at in range(np.uint64(indptr[user]), np.uint64(indptr[user + 1])):
                item = np.uint32(indices[at])
                start, end = bounds[group_of[item]], ends[group_of[item]]
                ends[group_of[item]] = after = end + np.uint64(1)
                place = start + uniform(seed, np.int64(at), 0, np.int64(after - start))
                moved, pair = pairs[end], pairs[place]
                moved.slot, moved.seat, moved.weight = pair.slot, pair.seat, pair.weight
                pair.slot, pair.seat, pair.weight = slot_of[item], user - first, weights[at]


@kernel
def toggle_seen(pairs: Records, slots: Records) -> None:
    """Note which users of a squad have which items; called again, forget it."""
    for pair in pairs:
        slots[pair.slot].seen_by ^= np.uint64(1) << pair.seat


@kernel
def has_seen(pair: Any, slot: Any) -> Any:
    return slot.seen_by >> pair.seat & np.uint64(1)
