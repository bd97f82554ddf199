"""Tags as the matrix by which a `Prior` multiplies their weights."""

import numpy as np

from priora.data.arrays import Ints
from priora.data.interactions import Tags
from priora_trainer.dataset import Matrix


def tag_matrix(tags: Tags) -> tuple[Ints, Matrix]:
    """The tags that are in use, and rows × those tags with 1/√k for each of a row's k."""
    used, tag_index = np.unique(tags.tag_index, return_inverse=True)
    counts = np.diff(tags.indptr)
    shares = np.repeat(np.maximum(counts, 1) ** -0.5, counts).astype(np.float32)
    return used, Matrix(tags.indptr, tag_index.astype(np.int32), shares, len(used))
