"""Block-partitioned SGD: one epoch on many threads, to a result that does not depend on how many.

Users and items are each cut into G groups, and so the matrix into G × G blocks. An epoch is G strata. The
blocks of a stratum share no user or item, and each draws its negatives from its own items, so no two threads
touch one embedding (Gemulla et al. 2011). G depends on the data alone; items are regrouped for every epoch.
"""

from collections.abc import Callable
from itertools import product
from threading import Event

import numpy as np

from priora.data.arrays import Ints
from priora_trainer.dataset import Matrix
from priora_trainer.execution.threads import Workers
from priora_trainer.kernels.sampling import CHUNK_USERS, NEGATIVES, POSITIVE, bucket, sample_examples

_MIN_BLOCK_POSITIVES = 10_000
_MIN_GROUP_ITEMS = 100
_MAX_GROUPS = 64
_NUMBERS_DRAWN_AT_ONCE = 1 << 18


class BlockPartition:
    """A matrix's positives in blocks. `weights` has a byte for each positive."""

    def __init__(self, matrix: Matrix, weights: Ints, negatives: int, workers: Workers) -> None:
        self._matrix, self._weights, self._negatives, self._workers = matrix, weights, negatives, workers
        size, chunk_starts = len(matrix.indices), matrix.indptr[:-1:CHUNK_USERS]
        by_positives = (size / _MIN_BLOCK_POSITIVES) ** 0.5
        limit = min(by_positives, matrix.columns / _MIN_GROUP_ITEMS, len(chunk_starts) / 2, _MAX_GROUPS)
        groups = 1 << int(np.log2(max(limit, 1)))
        cuts = np.searchsorted(chunk_starts, np.arange(1, groups) * size / groups)
        self._user_groups = np.split(np.arange(len(chunk_starts)), cuts)
        chunks = _NUMBERS_DRAWN_AT_ONCE * len(chunk_starts) * groups / size / (NEGATIVES + negatives)
        self._chunks_at_once = 1 + int(chunks)
        self._positives = np.empty(size, POSITIVE)
        self._starts = np.empty((len(chunk_starts), groups + 1), np.uint64)

    def run_epoch(self, step: Callable[[Ints], float], rng: np.random.Generator) -> float:
        """Call `step` with examples until every positive has been in one, and sum what it returns."""
        matrix, count = self._matrix, len(self._user_groups)
        groups = np.array_split(rng.permutation(matrix.columns).astype(np.uint32), count)
        slot_of, group_of = np.empty(matrix.columns, np.uint32), np.empty(matrix.columns, np.uint8)
        for group, members in enumerate(groups):
            slot_of[members], group_of[members] = np.arange(len(members)), group
        user_groups = [rng.permutation(user_group) for user_group in self._user_groups]
        shuffle_seed, negative_seed = rng.integers(1 << 62, size=2).tolist()

        def run_block(stratum: int, user_group: int) -> float:
            group, chunks, error = (user_group + stratum) % count, user_groups[user_group], 0.0
            items, buckets = groups[group], (self._positives, self._starts)
            if stratum == 0:
                cells = matrix.indptr, matrix.indices, self._weights
                bucket(*cells, slot_of, group_of, chunks, shuffle_seed, *buckets)
            for first in range(0, len(chunks), self._chunks_at_once):
                batch = chunks[first : first + self._chunks_at_once]
                error += step(sample_examples(*buckets, batch, group, items, self._negatives, negative_seed))
            return error

        return sum(_run_strata(run_block, count, self._workers))


def _run_strata(run_block: Callable[[int, int], float], count: int, workers: Workers) -> list[float]:
    """Run every block. Each waits only for the last two to use its users and items, not for a stratum."""
    done = {block: Event() for block in product(range(count), repeat=2)}

    def when_free(block: tuple[int, ...]) -> float:
        stratum, user_group = block
        try:
            if stratum:
                done[stratum - 1, user_group].wait()
                done[stratum - 1, (user_group + 1) % count].wait()
            return run_block(stratum, user_group)
        finally:
            done[block].set()

    try:
        return workers.map(when_free, done)
    finally:  # after an interrupt, no thread may wait for a block that will never run
        for event in done.values():
            event.set()
