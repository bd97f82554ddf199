"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in `fastmath` except the flags that would let the compiler drop checks for NaN.
_ARITHMETIC = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    compiled = numba.njit(nogil=True, fastmath=_ARITHMETIC, error_model="numpy")(function)
    with suppress(RuntimeError):  # no directory is writable, so every process compiles for itself
        compiled.enable_caching()
    return cast(Function, compiled)
