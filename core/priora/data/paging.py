"""Working through arrays that are mapped from files, without holding them in memory."""

import ctypes
import math
import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from priora.data.arrays import Ints, Mask

Allocate: TypeAlias = Callable[[int, DTypeLike], np.ndarray]
"""Makes an array of a length and a type, as `np.empty` does."""

_NUMBERS_AT_ONCE = 1 << 20
# glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, and the values to which it would raise them by itself.
_HEAP_THRESHOLDS = {-1: 64 << 20, -3: 32 << 20}


def scratch_array(folder: Path, length: int, dtype: DTypeLike) -> np.ndarray:
    """An array that is mapped from a temporary file in `folder`."""
    size = max(length, 1) * np.dtype(dtype).itemsize
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=folder) as file:
        with suppress(AttributeError):  # a full disk should be an error here, and not a signal later
            os.posix_fallocate(file.fileno(), 0, size)
        return np.asarray(np.memmap(file, dtype, "r+", shape=max(length, 1)))[:length]


def page_out(*arrays: np.ndarray | None) -> None:
    """Give back the memory of those arrays that are mapped. They are read in again when next used."""
    for array in arrays:
        owner: object = array
        # A copy-on-write mapping would lose what was written to it.
        while isinstance(owner, np.ndarray) and getattr(owner, "mode", None) != "c":
            owner = owner.base
        if isinstance(owner, mmap.mmap):
            owner.madvise(mmap.MADV_DONTNEED)


def trim_heap() -> None:
    """Give back the memory of freed arrays, of which glibc would keep hundreds of megabytes."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def reuse_heap() -> None:
    """Have glibc reuse the memory of freed arrays, even if the environment tells it to give that back."""
    with suppress(AttributeError):
        for option, size in _HEAP_THRESHOLDS.items():
            ctypes.CDLL(None).mallopt(option, size)


def paged_runs(first: np.ndarray, *others: np.ndarray | None) -> Iterator[slice]:
    """The rows of the first array, in runs. All the arrays are paged out after each."""
    step = math.ceil(_NUMBERS_AT_ONCE / max(math.prod(first.shape[1:]), 1))
    for start in range(0, len(first), step):
        yield slice(start, start + step)
        page_out(first, *others)


def paged_counts(index: Ints, size: int, chosen: Mask | None = None) -> Ints:
    """How often each number below `size` occurs in an index, or in its `chosen` rows."""
    counts = np.zeros(size, np.int64)
    for rows in paged_runs(index):
        np.add.at(counts, index[rows] if chosen is None else index[rows][chosen[rows]], 1)
    return counts


def paged_max_abs(array: np.ndarray) -> float:
    """The greatest magnitude in an array that is not empty. It is NaN if any number is."""
    rows = np.atleast_1d(array)
    return float(np.max([(rows[run].max(), -rows[run].min()) for run in paged_runs(rows)]))


def paged_take(table: np.ndarray, index: np.ndarray, allocate: Allocate) -> np.ndarray:
    """`table[index]`, in an array from `allocate`."""
    taken = allocate(len(index), table.dtype)
    for rows in paged_runs(index, taken):
        taken[rows] = table.take(index[rows])
    return taken
