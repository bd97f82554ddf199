"""Writing an array as a .npy file, perhaps long before the file gets its name.

An unnamed file leaves nothing after a crash. The system writes it out in its own time, so when it is named
there is nothing to copy, and little to wait for.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from weakref import finalize

import numpy as np

from priora.data.paging import paged_runs


class _Unnamed(np.memmap):
    """The mapping of a file that has no name."""

    descriptor: int


def in_unnamed_file(runs: Iterable[np.ndarray], length: int, folder: Path) -> np.ndarray:
    """A read-only column of `length` rows, at least one, mapped from the disk that holds `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    with _open_unnamed(folder) as stream:
        dtype = _write(runs, (length,), stream)
        mapped = _Unnamed(stream, dtype, "r", stream.tell() - length * dtype.itemsize, length)
        mapped.descriptor = os.dup(stream.fileno())
    finalize(mapped, os.close, mapped.descriptor)
    return np.asarray(mapped)


def write_array(array: np.ndarray, file: Path) -> None:
    """Save an array. One from `in_unnamed_file` gives its own file that name, if the system allows."""
    if isinstance(mapped := array.base, _Unnamed) and array.__array_interface__ == mapped.__array_interface__:
        with suppress(OSError):
            # Only with a `src_dir_fd`, which an absolute path does not use, does Python follow the link.
            os.link(f"/proc/self/fd/{mapped.descriptor}", file, src_dir_fd=mapped.descriptor)
            return
    with file.open("wb") as stream:
        runs = (array[rows] for rows in paged_runs(array)) if array.ndim and len(array) else [array]
        _write(runs, array.shape, stream)


def _open_unnamed(folder: Path) -> IO[bytes]:
    with suppress(AttributeError, OSError):  # only Linux can name it later, and not on every file system
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b")
    return TemporaryFile(dir=folder)


def _write(runs: Iterable[np.ndarray], shape: tuple[int, ...], stream: IO[bytes]) -> np.dtype:
    """Write an array that is given as runs of its rows, and return its type."""
    for run in map(np.ascontiguousarray, runs):
        if not stream.tell():
            header = np.lib.format.header_data_from_array_1_0(run) | {"shape": shape}
            np.lib.format.write_array_header_1_0(stream, header)
        # Writing through the file object keeps the reason, such as a full disk, in the error.
        stream.write(run.reshape(-1).view(np.uint8).data)
    stream.flush()
    return run.dtype
