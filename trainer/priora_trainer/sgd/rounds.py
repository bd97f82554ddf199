"""One pass over the positives, by many threads, to a result that does not depend on how many.

Users are cut into G bands and items into G groups, and a pass is G rounds. In a round every band works on a
different group, from which it also draws its negatives, so no two threads touch one row (Gemulla et al.
2011). G depends on the data alone, and the items are regrouped at random for every pass.
"""

from collections.abc import Callable
from itertools import product
from threading import Event

import numpy as np

from priora.data.arrays import Ints
from priora_trainer.dataset import Matrix
from priora_trainer.execution.threads import Workers
from priora_trainer.kernels.sampling import NEGATIVES, POSITIVE, SQUAD, deal, draw

_LEAST_POSITIVES_IN_A_BLOCK = 10_000
_LEAST_ITEMS_IN_A_GROUP = 100
_MOST_GROUPS = 64
_NUMBERS_DRAWN_AT_ONCE = 1 << 18


class Rounds:
    def __init__(self, matrix: Matrix, weights: Ints, negatives: int, workers: Workers) -> None:
        """`weights` has a byte for each positive."""
        self._matrix, self._weights, self._negatives, self._workers = matrix, weights, negatives, workers
        size, squad_starts = len(matrix.indices), matrix.indptr[:-1:SQUAD]
        most = min(
            (size / _LEAST_POSITIVES_IN_A_BLOCK) ** 0.5,
            matrix.columns / _LEAST_ITEMS_IN_A_GROUP,
            len(squad_starts) / 2,
            _MOST_GROUPS,
        )
        groups = 1 << int(np.log2(max(most, 1)))
        cuts = np.searchsorted(squad_starts, np.arange(1, groups) * size / groups)
        self._bands = np.split(np.arange(len(squad_starts)), cuts)
        self._squads_at_once = 1 + int(
            _NUMBERS_DRAWN_AT_ONCE * len(squad_starts) * groups / size / (NEGATIVES + negatives)
        )
        self._positives = np.empty(size, POSITIVE)
        self._starts = np.empty((len(squad_starts), groups + 1), np.uint64)

    def visit(self, learn: Callable[[Ints], float], random: np.random.Generator) -> float:
        """Call `learn` with examples until every positive has been in one, and sum what it returns."""
        matrix, count = self._matrix, len(self._bands)
        groups = np.array_split(random.permutation(matrix.columns).astype(np.uint32), count)
        slot_of, group_of = np.empty(matrix.columns, np.uint32), np.empty(matrix.columns, np.uint8)
        for group, members in enumerate(groups):
            slot_of[members], group_of[members] = np.arange(len(members)), group
        bands = [random.permutation(band) for band in self._bands]
        dealing, drawing = random.integers(1 << 62, size=2).tolist()

        def work(turn: int, band: int) -> float:
            group, summed = (band + turn) % count, 0.0
            if turn == 0:
                cells = matrix.indptr, matrix.indices, self._weights
                deal(*cells, slot_of, group_of, bands[band], dealing, self._positives, self._starts)
            for first in range(0, len(bands[band]), self._squads_at_once):
                chosen = self._positives, self._starts, bands[band][first : first + self._squads_at_once]
                summed += learn(draw(*chosen, group, groups[group], self._negatives, drawing))
            return summed

        return sum(_in_rounds(work, count, self._workers))


def _in_rounds(work: Callable[[int, int], float], count: int, workers: Workers) -> list[float]:
    """A block waits only for the two that last had its band and its group, not for a whole round."""
    done = {block: Event() for block in product(range(count), repeat=2)}

    def when_free(block: tuple[int, ...]) -> float:
        turn, band = block
        try:
            if turn:
                done[turn - 1, band].wait()
                done[turn - 1, (band + 1) % count].wait()
            return work(turn, band)
        finally:
            done[block].set()

    try:
        return workers.map(when_free, done)
    finally:  # after an interrupt, no thread may wait for a block that will never run
        for event in done.values():
            event.set()
