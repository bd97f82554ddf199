"""A call of one function for one partition, as it travels to a Dask worker and runs there."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from priora.data.paging import page_out, reuse_heap, trim_heap
from priora_trainer.execution.threads import Workers, start_workers

_UNTIL_EXIT = ExitStack()


@dataclass(frozen=True)
class Call:
    """A function and its arguments. Any of those may be a call too, or be `Stored`."""

    function: Callable[..., object]
    arguments: Sequence[object]


@dataclass(frozen=True)
class Stored:
    """A reference to a task's result: its future, or within another task, its place among the inputs."""

    reference: Any


@dataclass(frozen=True)
class Result:
    """A task's value, with a size by which Dask can tell what is costly to move or to keep."""

    value: Any

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in _arrays(self.value))


def packed(handle: object) -> list[Any]:
    """The arguments of `run`. The call is pickled here, so that the scheduler need not import any of it."""
    import cloudpickle

    places: dict[Any, int] = {}
    return [cloudpickle.dumps(_portable(handle, places)), *places]


def _portable(part: object, places: dict[Any, int]) -> object:
    if isinstance(part, Call):
        return Call(part.function, [_portable(argument, places) for argument in part.arguments])
    if isinstance(part, Stored):
        return Stored(places.setdefault(part.reference, len(places)))
    return Workers if isinstance(part, Workers) else part


def run(handle: bytes, *inputs: Result) -> Result:
    """The value of a packed handle. In the place of the trainer's threads, a call gets this worker's."""
    reuse_heap()  # under Dask's setting, the pages of every temporary array would be faulted in afresh
    with np.errstate(all="ignore"):  # as in a fit, which reports overflow itself
        result = Result(_value(pickle.loads(handle), inputs))
    page_out(*_arrays(inputs))
    trim_heap()
    return result


def local_directory() -> Path:
    """Within a task, the folder that Dask gives its worker for temporary files."""
    from distributed import get_worker

    return Path(get_worker().local_directory)


def _value(part: object, inputs: Sequence[Result]) -> object:
    if isinstance(part, Call):
        return part.function(*(_value(argument, inputs) for argument in part.arguments))
    if isinstance(part, Stored):
        return inputs[part.reference].value
    return _own_threads() if part is Workers else part


@cache
def _own_threads() -> Workers:
    from distributed import get_worker

    return _UNTIL_EXIT.enter_context(start_workers(get_worker().state.nthreads))


def _arrays(value: object) -> Iterator[np.ndarray]:
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, list | tuple):
        for part in value:
            yield from _arrays(part)
    elif isinstance(value, np.ndarray):
        yield value
