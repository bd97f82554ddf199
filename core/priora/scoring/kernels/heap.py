"""Keeping the k highest of a stream of values, in a binary heap whose root is the lowest kept."""

from priora.data.arrays import Floats, Ints
from priora.jit.compiler import inlined, subroutine


@subroutine
def clear(values: Floats, items: Ints, floor: float) -> None:
    """Empty the heap. Only values above `floor` enter it, and a place that stays empty has the item -1."""
    for at in range(len(values)):
        values[at], items[at] = floor, -1


@inlined
def push(values: Floats, items: Ints, value: float, item: int) -> None:
    """Put a value, which must be above `values[0]`, in place of that one."""
    at, size = 0, len(values)
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += values[child + 1] < values[child]
        if values[child] >= value:
            break
        values[at], items[at], at = values[child], items[child], child
    values[at], items[at] = value, item
