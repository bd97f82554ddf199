"""A matrix cut into runs of rows of about equal work, for algorithms that update each row on its own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from priora.data.arrays import Floats
from priora_trainer.dataset import Matrix
from priora_trainer.execution.threads import Workers

Update: TypeAlias = Callable[..., float]
"""Called as `update(number, cells, shared, rows, *beside)` for a block. It writes to `rows` alone."""

# Work is counted in cells. With smaller blocks, threads would often wait for each other's Python.
_WORK_OF_A_ROW = 48
_LEAST_WORK = 1 << 17
_MOST_BLOCKS = 256


class Blocks:
    """The cut does not depend on the number of threads, so neither do the random numbers of a block."""

    def __init__(self, matrix: Matrix, workers: Workers) -> None:
        work = matrix.indptr + _WORK_OF_A_ROW * np.arange(len(matrix) + 1)
        count = min(_MOST_BLOCKS, 1 << int(work[-1] // (2 * _LEAST_WORK)).bit_length())
        bounds = np.unique(np.searchsorted(work, np.linspace(0, work[-1], count + 1)))
        self.rows = [slice(first, stop) for first, stop in pairwise(bounds.tolist())]
        self.cells = [_part(matrix, rows) for rows in self.rows]
        self._workers = workers

    def update(self, update: Update, shared: Any, rows: Floats, *beside: Floats) -> float:
        """Update each block of `rows`, given the same block of each array `beside`, and sum the results."""

        def run(number: int) -> float:
            own = (array[self.rows[number]] for array in (rows, *beside))
            return update(number, self.cells[number], shared, *own)

        return sum(self._workers.map(run, range(len(self.rows))))


_placement: ContextVar[Callable[[Matrix, Workers], Blocks]] = ContextVar("placement", default=Blocks)


def cut(matrix: Matrix, workers: Workers) -> Blocks:
    """The matrix's blocks, on these threads unless the caller has placed them elsewhere."""
    return _placement.get()(matrix, workers)


@contextmanager
def placed_by(placement: Callable[[Matrix, Workers], Blocks]) -> Iterator[None]:
    token = _placement.set(placement)
    try:
        yield
    finally:
        _placement.reset(token)


def _part(matrix: Matrix, rows: slice) -> Matrix:
    indptr = matrix.indptr[rows.start : rows.stop + 1]
    cells = slice(indptr[0], indptr[-1])
    return Matrix(indptr - indptr[0], matrix.indices[cells], matrix.values[cells], matrix.columns)
