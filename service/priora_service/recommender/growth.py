"""Arrays that grow while they are read."""

import numpy as np


def with_room(array: np.ndarray, rows: int) -> np.ndarray:
    """The array itself if it has this many rows, or else a longer copy whose new rows are zero."""
    if rows <= len(array):
        return array
    grown = np.zeros((max(rows, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown
