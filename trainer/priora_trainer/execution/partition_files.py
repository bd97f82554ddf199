"""A log as an Arrow file for each range of users: the trainer writes them, and a worker reads its own."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from priora.artifacts.array_files import in_unnamed_file
from priora.data.arrays import Ints, group_in_place, offsets
from priora.data.interactions import Events
from priora.data.paging import paged_counts, paged_runs
from priora_trainer.execution import file_transfer, tasks
from priora_trainer.execution.threads import Workers

USER, ARRIVAL, SENT = "user_index", "arrival", "sent"
_MAX_EVENTS = 1 << 26  # in one partition, unless they are one user's


class Source(NamedTuple):
    """Where a worker finds a partition's file."""

    location: str  # in the model store: a path, or a URL under `models_url`
    models_url: str | None
    channel: str  # on which the trainer serves it
    number: int
    length: int  # in events


def cut_users(user_index: Ints, users: int, workers: int) -> tuple[Ints, Ints]:
    """Each user's partition, and each partition's number of events. Every worker gets as many partitions."""
    counts = paged_counts(user_index, users)
    wanted = workers * math.ceil(len(user_index) / workers / _MAX_EVENTS)
    shares = offsets(counts)[:-1].clip(max=len(user_index) - 1) * wanted // len(user_index)
    partition_of = np.unique_inverse(shares).inverse_indices.astype(np.uint16)
    return partition_of, np.bincount(partition_of, counts).astype(np.int64)


def write(columns: Mapping[str, np.ndarray], partition_of: Ints, files: Sequence[IO[bytes]]) -> None:
    """Write each row to the file of its user's partition, in order."""
    schema = pa.schema({name: pa.from_numpy_dtype(column.dtype) for name, column in columns.items()})
    with ExitStack() as stack:
        writers = [stack.enter_context(pa.ipc.new_stream(file, schema)) for file in files]
        for rows in paged_runs(*columns.values()):
            partitions = partition_of.take(columns[USER][rows])
            order = partitions.argsort(kind="stable")
            batch = pa.record_batch([column[rows].take(order) for column in columns.values()], schema=schema)
            bounds = offsets(np.bincount(partitions, minlength=len(files))).tolist()
            for number, writer in enumerate(writers):
                writer.write_batch(batch[bounds[number] : bounds[number + 1]])
    for file in files:
        file.flush()


def read(source: Source, event_names: Sequence[str], workers: Workers) -> tuple[Events, Any, Any]:
    """On a worker, a partition's events grouped by user, and their `ARRIVAL` and `SENT` columns or None.

    They wait on its disk, since a fit needs none of them.
    """
    length = source.length
    with _open(source) as file, pa.ipc.open_stream(file) as batches:
        columns = {field.name: np.empty(length, field.type.to_pandas_dtype()) for field in batches.schema}
        start = 0
        for batch in batches:
            for name, column in columns.items():  # `to_numpy` would import pandas
                column[start : start + len(batch)] = np.from_dlpack(batch[name])
            start += len(batch)
    if start != length:
        raise OSError(f"{source.location} has {start:,} of its {length:,} rows")
    group_in_place(columns[USER], [column for name, column in columns.items() if name != USER], workers.map)
    folder = tasks.local_directory()
    mapped: dict[str, Any] = {name: in_unnamed_file([own], length, folder) for name, own in columns.items()}
    arrival, sent = mapped.pop(ARRIVAL, None), mapped.pop(SENT, None)
    return Events(**mapped, event_names=event_names), arrival, sent


def is_given(models_url: str | None) -> bool:
    """Whether a worker may try the model store: it is a directory, or the worker is set up with its URL."""
    return models_url in (None, os.environ.get("PRIORA_MODELS_URL"))


def _open(source: Source) -> IO[bytes]:
    import fsspec

    if is_given(source.models_url):
        with suppress(FileNotFoundError, PermissionError):
            store, path = fsspec.url_to_fs(source.location)
            file: IO[bytes] = store.open(path, "rb")
            return file
    return file_transfer.open_served(source.channel, source.number)
