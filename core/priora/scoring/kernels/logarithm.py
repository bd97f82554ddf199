"""A logarithm that compiles to vector instructions."""

import numpy as np

from priora.jit.compiler import inlined

_LOG_2 = np.float32(np.log(2))
_ONE, _TWO = np.float32(1), np.float32(2)
_THIRD, _FIFTH = np.float32(1 / 3), np.float32(1 / 5)


@inlined
def log(value: float) -> np.float32:
    """The natural logarithm of a positive number, to within 0.0002."""
    bits = np.float32(value).view(np.int32)
    mantissa = np.int32(bits & 0x7FFFFF | 0x3F800000).view(np.float32)
    ratio = (mantissa - _ONE) / (mantissa + _ONE)
    series = _TWO * ratio * (_ONE + ratio * ratio * (_THIRD + ratio * ratio * _FIFTH))
    return np.float32(np.float32(np.int32(bits >> 23) - np.int32(127)) * _LOG_2 + series)
