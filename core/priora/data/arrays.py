"""Array types, and helpers for arrays that are grouped by row or that grow."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

_FEW_PAIRS = 1_000
_ROWS_AT_ONCE = 1 << 18


def offsets(lengths: Ints | Mask) -> Ints:
    """Where each group starts, and the last one ends, when groups of these lengths lie end to end."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def take_groups(indptr: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """The offsets of the chosen groups laid end to end, and where each of their elements comes from."""
    return take_spans(indptr[groups], indptr[groups + 1])


def take_spans(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """As `take_groups`, of groups that are given by their first element and the one after their last."""
    taken = offsets(lengths := stops - starts)
    return taken, np.repeat(starts - taken[:-1], lengths) + np.arange(taken[-1])


def is_ascending(index: Ints) -> bool:
    return bool((index[1:] >= index[:-1]).all())


def grouping_order(index: Ints) -> Ints:
    """A stable argsort of 32-bit indices. Sorting each with its row as one number is several times faster."""
    packed = index.astype(np.int64)
    packed <<= 32
    packed |= np.arange(len(index), dtype=np.uint32)
    packed.sort()
    return packed.astype(np.uint32)


def group_in_place(
    index: Ints, columns: Iterable[np.ndarray | None], run_all: Callable[..., Any] = map
) -> None:
    """Sort a 32-bit index stably, and the columns' rows with it. `run_all` may be a thread pool's `map`.

    A run's memory peaks here, so one array serves first to sort the index, and then to gather each column.
    """
    room, size = np.empty(len(index), np.int64), int(index.max(initial=0)) + 1
    parts = [slice(at, min(at + _ROWS_AT_ONCE, len(index))) for at in range(0, len(index), _ROWS_AT_ONCE)]
    for part in parts:
        room[part] = index[part].astype(np.int64) << 32 | np.arange(part.start, part.stop)
    room.sort()
    counts, order = np.diff(room.searchsorted(np.arange(size + 1) << 32)), index.view(np.uint32)
    order[:] = room

    def gather(column: np.ndarray, ordered: np.ndarray) -> None:
        list(run_all(lambda part: column.take(order[part], out=ordered[part], mode="clip"), parts))
        column[:] = ordered

    for column in columns:
        if column is not None and len(column) and column.min() != column.max():
            gather(column, room.view(column.dtype)[: len(column)])
    del room
    index[:] = np.arange(size, dtype=np.int32).repeat(counts)


def count_each(index: Ints, size: int) -> Ints:
    """How often each number below `size` occurs. `np.bincount` would copy the index at twice its width."""
    counts = np.zeros(size, np.int64)
    np.add.at(counts, index, 1)
    return counts


def pair_keys(first: Ints, second: Ints) -> Ints:
    """One number for each pair of 32-bit indices. They sort by the first index, and then by the second."""
    return first.astype(np.int64, copy=False) << 32 | second


def pair_order(pairs: Ints) -> Ints:
    """A stable argsort of `pair_keys`. Many are packed, as in `grouping_order`."""
    if len(pairs) > _FEW_PAIRS:
        first, second, row_bits = pairs >> 32, pairs & 0xFFFFFFFF, len(pairs).bit_length()
        first -= first.min()
        second_bits = int(second.max()).bit_length()
        if int(first.max()).bit_length() + second_bits + row_bits < 64:
            packed: Ints = (first << second_bits | second) << row_bits | np.arange(len(pairs))
            packed.sort()
            return packed & (1 << row_bits) - 1
    return pairs.argsort(kind="stable")


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written, as a mapped file cannot. A kernel is then compiled once for both."""
    view = array.view()
    view.flags.writeable = False
    return view


def ensure_rows(array: np.ndarray, rows: int) -> np.ndarray:
    """An array with at least this many rows: the same one, or a longer copy whose new rows are zero."""
    if rows <= len(array):
        return array
    grown = np.zeros((max(rows, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown
