"""A matrix cut into runs of rows of about equal work, for algorithms that update each row on its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from priora.data.arrays import Floats, Ints, offsets
from priora_trainer.dataset import Dataset, Matrix
from priora_trainer.execution.arrays import aligned_copy
from priora_trainer.execution.partitions import (
    Parts,
    each,
    exchange,
    gather,
    inline,
    partition_count,
    spread,
    stored,
    total,
    unzip,
    updated,
)
from priora_trainer.execution.threads import Workers

Update: TypeAlias = Callable[[int, Matrix, Any, Floats, Floats], float]
"""Called as `update(number, cells, shared, rows, inputs)` for a block. It writes to `rows` alone."""
Runs: TypeAlias = dict[int, slice]
"""The rows of each of a partition's blocks, by its number."""

# Work is counted in cells. With smaller blocks, threads would often wait for each other's Python.
_WORK_OF_A_ROW = 48
_MIN_WORK = 1 << 17
_MAX_BLOCKS = 256
# The last two blocks are cut again, so that the threads finish at nearly the same time.
_FROM_THE_END, _MIN_TO_TAPER = np.array([1.4, 0.6, 0.3, 0.15]), 4
_NEARLY_ALL = 0.8  # of the other side's rows. Picking out more would cost more than sending the rest


class Block(NamedTuple):
    number: int
    rows: slice  # of its partition's
    cells: Matrix


@dataclass(frozen=True, eq=False)
class Blocks:
    """One side's blocks of rows. No block or its random numbers depend on the threads or the partitions.

    On a cluster, a partition's columns are only those that it has cells in, unless that is nearly all.
    """

    parts: Parts[list[Block]]
    rows: Sequence[slice]  # of each partition
    workers: Workers
    wanted: Parts[list[Ints]] | None = None  # of each partition of the other side, the rows that each needs

    @classmethod
    def of(cls, matrix: Matrix, workers: Workers) -> "Blocks":
        (runs,) = _cut(matrix.counts, 1)
        blocks = [Block(number, rows, matrix.take_run(rows)) for number, rows in runs.items()]
        return cls(blocks, [slice(0, len(matrix))], workers)

    def spread(self, array: Any) -> Parts[Any]:
        """Give each partition its rows of an array. Locally they are a view."""
        return stored(spread([array[rows] for rows in self.rows], self.parts))

    def take(self, rows: Parts[Floats], index: Ints) -> Floats:
        """Some rows of an array that is spread like the blocks, in this process."""
        taken: Floats = total(_own_rows, rows, spread(self.rows, self.parts), index)
        return taken

    def map_values(self, function: Callable[[Floats], Floats]) -> "Blocks":
        """The same blocks, with a function of their values."""

        def mapped(block: Block) -> Block:
            return block._replace(cells=replace(block.cells, values=function(block.cells.values)))

        return replace(self, parts=each(lambda blocks: [*map(mapped, blocks)], self.parts))

    def update(
        self,
        update: Update,
        shared: Callable[[Floats], Any],
        others: Parts[Floats],
        rows: Parts[Floats],
        inputs: Parts[Floats],
    ) -> tuple[Parts[Floats], float]:
        """Update each block of `rows`, and return them with the sum of the results.

        `shared` makes what a partition's blocks have in common, from the rows of `others` for its columns.
        """
        if self.wanted is not None:
            others = inline(lambda pieces: aligned_copy(*pieces), exchange(_wanted_rows, others, self.wanted))
        done = each(_update, update, shared, self.parts, others, updated(rows), inputs, self.workers)
        rows, results = unzip(done, 2)
        return rows, sum(chain(*gather(results)))


def make_blocks(dataset: Dataset, workers: Workers) -> tuple[Blocks, Blocks]:
    """The blocks of the users and of the items. A cluster's workers build their own."""
    matrix = dataset.by_user
    if isinstance(matrix, Matrix):
        return Blocks.of(matrix, workers), Blocks.of(dataset.by_item, workers)
    users, items = (
        _cut(counts, partition_count(matrix)) for counts in (dataset.user_counts, dataset.item_counts)
    )
    first_rows = spread([rows.start for rows in dataset.partition_rows], matrix)

    def blocks(
        pieces: Parts[list[Any]], join: Callable[..., Any], own: list[Runs], other: list[Runs]
    ) -> Blocks:
        parts, columns = unzip(each(_assemble, pieces, join, spread(own, matrix), _extents(other)), 2)
        return Blocks(parts, _extents(own), workers, stored(exchange(lambda to, own: own[to], columns)))

    return (
        blocks(exchange(_pieces, matrix, first_rows, users), _one_above_another, users, items),
        blocks(exchange(_pieces, each(Matrix.transposed, matrix), 0, items), _side_by_side, items, users),
    )


def _cut(counts: Ints, partitions: int) -> list[Runs]:
    """The blocks of rows that have these numbers of cells, for each partition."""
    work = offsets(counts + _WORK_OF_A_ROW)
    count = min(_MAX_BLOCKS, 1 << int(work[-1] // (2 * _MIN_WORK)).bit_length())
    cuts = np.append(np.arange(count + 1), count - _FROM_THE_END if count >= _MIN_TO_TAPER else [])
    bounds = np.unique(np.searchsorted(work, cuts * work[-1] / count))
    runs: list[Runs] = [{} for _ in range(partitions)]
    for number, (first, stop) in enumerate(pairwise(bounds.tolist())):
        runs[(work[first] + work[stop]) * partitions // (2 * work[-1])][number] = slice(first, stop)
    return runs


def _extents(partitions: list[Runs]) -> list[slice]:
    """The rows of each partition."""
    lengths = np.array([sum(rows.stop - rows.start for rows in runs.values()) for runs in partitions])
    return [slice(first, stop) for first, stop in pairwise(offsets(lengths).tolist())]


def _pieces(to: int, matrix: Matrix, first_row: int, partitions: list[Runs]) -> list[Matrix]:
    """What a matrix that starts at this row has of each block of one partition."""

    def piece(rows: slice) -> Matrix:
        return matrix.take_run(
            slice(*np.clip([rows.start - first_row, rows.stop - first_row], 0, len(matrix)))
        )

    return [*map(piece, partitions[to].values())]


def _one_above_another(pieces: Sequence[Matrix]) -> Matrix:
    return Matrix.stacked([piece for piece in pieces if len(piece)])


def _side_by_side(pieces: Sequence[Matrix]) -> Matrix:
    return Matrix.of(sparse.hstack([piece.to_scipy() for piece in pieces], "csr"))


def _assemble(
    pieces: list[list[Matrix]], join: Callable[..., Matrix], runs: Runs, other_rows: list[slice]
) -> tuple[list[Block], list[Ints]]:
    """A partition's blocks, and the rows that they need from each partition of the other side."""
    cells, is_used = [*map(join, zip(*pieces, strict=True))], np.zeros(other_rows[-1].stop, bool)
    for matrix in cells:
        is_used[matrix.indices] = True
    if is_used.mean() > _NEARLY_ALL:
        is_used[:] = True
    else:
        column, columns = np.cumsum(is_used, dtype=np.int32) - 1, int(is_used.sum())
        for at, matrix in enumerate(cells):
            cells[at] = replace(matrix, indices=column[matrix.indices], columns=columns)
    bounds = pairwise(offsets(np.array([*map(len, cells)], np.int64)).tolist())
    blocks = [Block(number, slice(*rows), own) for number, rows, own in zip(runs, bounds, cells, strict=True)]
    return blocks, [is_used[rows].nonzero()[0] for rows in other_rows]


def _own_rows(rows: Floats, own: slice, index: Ints) -> Floats:
    """The rows of an index that a partition has, with zeros for the others."""
    is_own = (own.start <= index) & (index < own.stop)
    taken = np.zeros((len(index), rows.shape[1]), rows.dtype)
    taken[is_own] = rows[index[is_own] - own.start]
    return taken


def _wanted_rows(to: int, rows: Floats, wanted: list[Ints]) -> Floats:
    return rows if len(wanted[to]) == len(rows) else rows[wanted[to]]


def _update(
    update: Update,
    shared: Callable[[Floats], Any],
    blocks: list[Block],
    others: Floats,
    rows: Floats,
    inputs: Floats,
    workers: Workers,
) -> tuple[Floats, list[float]]:
    common = shared(others)

    def run(block: Block) -> float:
        return update(block.number, block.cells, common, rows[block.rows], inputs[block.rows])

    return rows, workers.map(run, blocks)
