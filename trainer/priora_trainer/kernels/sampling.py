"""The order of positives and the choice of negatives, for stochastic gradient descent.

Every epoch cuts the items into random groups, and an item's slot is its index within its group. Users come in
chunks of 64, each user with one bit of a word. So one word for each slot tells which users of a chunk have
its item, and checking a negative takes one shift.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from priora.data.arrays import Ints
from priora.jit.compiler import kernel, subroutine

CHUNK_USERS = 64
UNIT_WEIGHT = 32  # a weight is one byte, in which this stands for 1
POSITIVE = np.dtype([("slot", "u4"), ("bit", "u1"), ("weight", "u1")])
# The columns of an example. Each from NEGATIVES on holds an item that the user does not have.
USER, WEIGHT, ITEM, NEGATIVES = range(4)

# A user who needs this many draws for each negative is taken to have the whole group.
_MAX_TRIES = 200


@kernel
def bucket(
    indptr: Ints,
    indices: Ints,
    weights: Ints,
    slot_of: Ints,
    group_of: Ints,
    chunks: Ints,
    seed: int,
    positives: NDArray[Any],
    starts: Ints,
) -> None:
    """Sort each chunk's positives by the group of their item, in random order within a group.

    Chunk c then has those of group g in `positives[starts[c, g]:starts[c, g + 1]]`.
    """
    ends = np.empty(starts.shape[1] - 1, np.uint64)
    for chunk in chunks:
        first, last = chunk * CHUNK_USERS, min(chunk * CHUNK_USERS + CHUNK_USERS, len(indptr) - 1)
        for group in range(len(ends)):
            ends[group] = 0
        for at in range(np.uint64(indptr[first]), np.uint64(indptr[last])):
            ends[group_of[np.uint32(indices[at])]] += np.uint64(1)
        starts[chunk, 0] = indptr[first]
        for group in range(len(ends)):
            starts[chunk, group + 1] = starts[chunk, group] + ends[group]
            ends[group] = starts[chunk, group]
        for user in range(first, last):
            for at in range(np.uint64(indptr[user]), np.uint64(indptr[user + 1])):
                item = np.uint32(indices[at])
                start, end = starts[chunk, group_of[item]], ends[group_of[item]]
                ends[group_of[item]] = after = end + np.uint64(1)
                # Fisher and Yates's shuffle, inside out: the new entry displaces a random one to the end.
                moved, new = positives[end], positives[start + _uniform(seed, at, 0, after - start)]
                moved.slot, moved.bit, moved.weight = new.slot, new.bit, new.weight
                new.slot, new.bit, new.weight = slot_of[item], user - first, weights[at]


@kernel
def sample_examples(
    positives: NDArray[Any], starts: Ints, chunks: Ints, group: int, members: Ints, negatives: int, seed: int
) -> Ints:
    """An example for each of the chunks' positives in a group, with uniform negatives from its `members`.

    A positive whose user has nothing else left in the group is skipped in this epoch.
    """
    size = np.int64(0)
    for chunk in chunks:
        size += np.int64(starts[chunk, group + 1] - starts[chunk, group])
    examples, seen_by = np.empty((size, NEGATIVES + negatives), np.uint32), np.empty(len(members), np.uint64)
    for slot in range(len(members)):
        seen_by[slot] = 0
    filled = 0
    for chunk in chunks:
        span = starts[chunk, group], starts[chunk, group + 1]
        filled = _sample_chunk(positives, span, chunk, members, seen_by, seed, examples, filled)
    return examples[:filled]


@subroutine
def _sample_chunk(
    positives: NDArray[Any],
    span: tuple[int, int],
    chunk: int,
    members: Ints,
    seen_by: Ints,
    seed: int,
    examples: Ints,
    filled: int,
) -> int:
    """Write one chunk's examples from row `filled` on, and return the next free row."""
    (start, stop), one, columns = span, np.uint64(1), np.uint64(examples.shape[1])
    for at in range(start, stop):
        seen_by[positives[at].slot] |= one << positives[at].bit
    for at in range(start, stop):
        positive, example = positives[at], examples[np.uint64(filled)]
        example[USER], example[WEIGHT] = chunk * CHUNK_USERS + positive.bit, positive.weight
        example[ITEM] = members[positive.slot]
        column, tries = np.uint64(NEGATIVES), 0
        while column < columns and tries < _MAX_TRIES * (np.int64(column) - ITEM):
            slot = _uniform(seed, at, tries, len(members))
            example[column] = members[slot]
            column += ~seen_by[slot] >> positive.bit & one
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
