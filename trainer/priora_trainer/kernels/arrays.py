"""The arrays that kernels are given: padded to whole vectors, aligned, or filled with normal numbers."""

import math

import numpy as np

from priora.data.arrays import Floats
from priora.jit.vectors import LANES

_CACHE_LINE = 64


def padded(width: int) -> int:
    """The least whole number of vectors that holds `width` numbers, counted in numbers."""
    return -(-width // LANES) * LANES


def aligned_zeros(*shape: int) -> Floats:
    """A float32 array that starts on a cache line. So does each row, if the last axis is `padded`."""
    size = math.prod(shape)
    space = np.zeros(size + LANES, np.float32)
    start = -space.ctypes.data % _CACHE_LINE // space.itemsize
    return space[start : start + size].reshape(shape)


def standard_normals(rng: np.random.Generator, *shape: int) -> Floats:
    """Float32 normals by the Box–Muller transform, whose steps NumPy vectorises, unlike its own generator."""
    size = math.prod(shape)
    uniforms = rng.bit_generator.random_raw((size + 1) // 2).view(np.uint32).astype(np.float32)
    radii, angles = uniforms.reshape(2, -1)
    radii = np.sqrt(-2 * np.log((radii + 0.5) * 2.0**-32))
    angles *= math.tau * 2.0**-32
    normals = np.concatenate([radii * np.cos(angles), radii * np.sin(angles)])
    return normals[:size].reshape(shape)
