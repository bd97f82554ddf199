"""The shape of a model's space, from a sample of its rows that is the same on every worker."""

import numpy as np

from priora.data.arrays import Floats

_SAMPLE = 4_096


def mean_row(rows: Floats) -> Floats:
    """It is exact in a column that is constant."""
    mean: Floats = _sample(rows).mean(axis=0, dtype=np.float64).astype(np.float32)
    return mean


def tastes(users: Floats, items: Floats) -> Floats:
    """1 for each column but those of biases, which are constant on one side."""
    varies: Floats = np.all([np.ptp(_sample(side), axis=0) > 0 for side in (users, items)], axis=0).astype(
        "f4"
    )
    return varies


def _sample(rows: Floats) -> Floats:
    return rows[:: max(1, len(rows) // _SAMPLE)]
