"""Standard normal numbers in bulk."""

import math

import numpy as np

from priora.data.arrays import Floats


def standard_normals(rng: np.random.Generator, *shape: int) -> Floats:
    """By Box and Muller's transform. NumPy vectorises its steps, but not its own normal generator."""
    size = math.prod(shape)
    uniforms = rng.bit_generator.random_raw((size + 1) // 2).view(np.uint32).astype(np.float32)
    radii, angles = uniforms.reshape(2, -1)
    radii = np.sqrt(-2 * np.log((radii + 0.5) * 2.0**-32))
    angles *= math.tau * 2.0**-32
    normals = np.concatenate([radii * np.cos(angles), radii * np.sin(angles)])
    return normals[:size].reshape(shape)
