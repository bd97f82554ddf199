"""Values that may be spread over a cluster, and the few things that can be done with them.

A `Parts[T]` is a plain T in a local run, which has one partition, and otherwise a reference to a T for each
partition. Code that is written with these functions runs either way. On a cluster, a function and its plain
arguments are pickled, so it should not close over anything large. It may run twice, and must change only an
argument that is marked by `updated`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import getitem
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from priora.data.arrays import Floats
from priora_trainer.execution.arrays import aligned_copy
from priora_trainer.execution.cluster import Cluster
from priora_trainer.execution.tasks import Call

T = TypeVar("T")
Value = TypeVar("Value", covariant=True)

_BYTES_AT_ONCE = 32 << 20  # that pass through the scheduler


@dataclass(frozen=True, eq=False)
class Distributed(Generic[Value]):
    """A value for each partition of a cluster. What the workers hold of it is freed when this is."""

    cluster: Cluster
    handles: Sequence[object]  # each a task's result, a call to make where it is used, or a plain value


Parts: TypeAlias = T | Distributed[T]


def each(function: Callable[..., T], *arguments: object) -> Parts[T]:
    """Call a function for each partition, with that partition's value of any distributed argument."""
    return stored(inline(function, *arguments))


def inline(function: Callable[..., T], *arguments: object) -> Parts[T]:
    """As `each`, but a cluster makes the call within every task that uses it. A task takes milliseconds."""
    like = _distributed_among(arguments)
    return (
        function(*arguments) if like is None else Distributed(like.cluster, _calls(function, arguments, like))
    )


def stored(parts: Parts[T]) -> Parts[T]:
    """The same values, kept on the partitions' workers."""
    if not isinstance(parts, Distributed):
        return parts
    return replace(parts, handles=[parts.cluster.store(*numbered) for numbered in enumerate(parts.handles)])


def collect(function: Callable[..., T], *arguments: object) -> list[T]:
    """As `each`, with the results brought to this process."""
    return gather(inline(function, *arguments))


def total(function: Callable[..., Any], *arguments: object) -> Any:
    """As `collect`, with the results added up."""
    first, *others = collect(function, *arguments)
    return sum(others, first)


def gather(parts: Parts[T]) -> list[T]:
    """Every partition's value."""
    return parts.cluster.gather(dict(enumerate(parts.handles))) if isinstance(parts, Distributed) else [parts]


def first(parts: Parts[T]) -> T:
    """The first partition's value."""
    return gather(replace(parts, handles=parts.handles[:1]) if isinstance(parts, Distributed) else parts)[0]


def partition_count(parts: object) -> int:
    return len(parts.handles) if isinstance(parts, Distributed) else 1


def spread(values: Sequence[T], like: object) -> Parts[T]:
    """One of these values for each partition of `like`. Unless `stored`, it is sent with every use."""
    return Distributed(like.cluster, values) if isinstance(like, Distributed) else values[0]


def broadcast(value: T, like: object) -> Parts[T]:
    """Give every partition of `like` the same value, which is sent only once."""
    if not isinstance(like, Distributed):
        return value
    return replace(like, handles=[like.cluster.store(0, value)] * len(like.handles))


def checkpointed(parts: Parts[T]) -> Parts[T]:
    """The same values, by way of this process. After a loss, the tasks that made them need not run again."""
    return stored(spread(gather(parts), parts))


def updated(parts: Parts[Floats]) -> Parts[Floats]:
    """Mark an array that a function changes in place, and returns. On a cluster it gets a copy."""
    return inline(aligned_copy, parts) if isinstance(parts, Distributed) else parts


def unzip(tuples: Parts[Any], length: int) -> list[Any]:
    """The `Parts` of each element of the partitions' tuples. Each keeps the whole tuples alive."""
    return [inline(getitem, tuples, at) for at in range(length)]


def rotated(parts: Parts[T]) -> Parts[T]:
    """Each partition gets the value of the next one, and the last that of the first."""
    if not isinstance(parts := stored(parts), Distributed):
        return parts
    return replace(parts, handles=[*parts.handles[1:], parts.handles[0]])


def exchange(function: Callable[..., T], *arguments: object) -> Parts[list[T]]:
    """For each partition, `function(its number, *arguments)` of every partition, made where those are."""
    if (like := _distributed_among(arguments)) is None:
        return [function(0, *arguments)]

    def received(to: int) -> Call:
        calls = enumerate(_calls(function, (to, *arguments), like))
        return Call(
            _listed, [call if source == to else like.cluster.store(source, call) for source, call in calls]
        )

    return Distributed(like.cluster, [*map(received, range(len(like.handles)))])


def replicated(arrays: Parts[Floats]) -> Parts[Floats]:
    """Each partition gets all the partitions' arrays, end to end."""
    if not isinstance(arrays := stored(arrays), Distributed):
        return arrays
    return stored(
        Distributed[Floats](arrays.cluster, [Call(aligned_copy, arrays.handles)] * len(arrays.handles))
    )


def runs_of(arrays: Parts[np.ndarray]) -> tuple[int, Iterator[np.ndarray]]:
    """How many rows the partitions' arrays have, and those rows, brought here a run at a time."""
    if not isinstance(arrays, Distributed):
        return len(arrays), iter([arrays])
    heads = collect(_head, arrays, _BYTES_AT_ONCE // len(arrays.handles))

    def runs() -> Iterator[np.ndarray]:
        for number, (length, head) in enumerate(heads):
            yield head
            for start in range(len(head), length, step := max(len(head), 1) * len(heads)):
                run = Call(getitem, (arrays.handles[number], slice(start, start + step)))
                yield from arrays.cluster.gather({number: run})

    return sum(length for length, _ in heads), runs()


def concatenated(arrays: Parts[np.ndarray]) -> np.ndarray:
    """The partitions' arrays end to end, in this process. A local array is itself."""
    if not isinstance(arrays, Distributed):
        return arrays
    (length, runs), start, out = runs_of(arrays), 0, None
    for run in runs:
        out = np.empty((length, *run.shape[1:]), run.dtype) if out is None else out
        out[start : (start := start + len(run))] = run
    assert out is not None
    return out


def room_for_results(like: object, *shape: int) -> Floats:
    """An empty float32 array in this process. If `like` is on a cluster, it may be mapped from a file."""
    allocate = like.cluster.allocate if isinstance(like, Distributed) else np.empty
    return allocate(math.prod(shape), np.float32).reshape(shape)


def _distributed_among(arguments: Sequence[object]) -> Distributed[object] | None:
    return next((argument for argument in arguments if isinstance(argument, Distributed)), None)


def _calls(
    function: Callable[..., object], arguments: Sequence[object], like: Distributed[object]
) -> list[Call]:
    columns = (a.handles if isinstance(a, Distributed) else [a] * len(like.handles) for a in arguments)
    return [Call(function, own) for own in zip(*columns, strict=True)]


def _head(array: np.ndarray, size: int) -> tuple[int, np.ndarray]:
    """An array's length, and about so many bytes of its first rows."""
    return len(array), array[: 1 + len(array) * size // max(array.nbytes, 1)]


def _listed(*values: T) -> list[T]:
    return list(values)
