"""The matrix that an algorithm fits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from priora.model.arrays import Floats, Ints, offsets
from priora.model.feedback import Feedback
from priora.model.interactions import Snapshot, Tags
from priora.model.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Matrix:
    """Sparse rows: row r has the columns `indices[indptr[r]:indptr[r + 1]]`, ascending."""

    indptr: Ints  # int64
    indices: Ints  # int32
    values: Floats  # float32: ratings, or positive weights
    columns: int

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def counts(self) -> Ints:
        return np.diff(self.indptr)

    def transposed(self) -> "Matrix":
        flipped = sparse.csr_matrix(
            (self.values, self.indices, self.indptr), (len(self), self.columns)
        ).tocsc()
        indices = flipped.indices.astype(np.int32, copy=False)
        return Matrix(flipped.indptr.astype(np.int64), indices, flipped.data, len(self))


@dataclass(frozen=True, eq=False)
class Dataset:
    users: Vocabulary
    items: Vocabulary
    by_user: Matrix
    user_tags: Tags
    item_tags: Tags

    @classmethod
    def of(cls, snapshot: Snapshot, feedback: Feedback) -> "Dataset":
        """Keep the users and items that have feedback, in the snapshot's order. The rest are folded in."""
        user_counts = np.bincount(feedback.user_index, minlength=len(snapshot.users))
        has_feedback = np.bincount(feedback.item_index, minlength=len(snapshot.items)) > 0
        users, items = np.flatnonzero(user_counts), np.flatnonzero(has_feedback)
        renumbered = np.cumsum(has_feedback, dtype=np.int32) - 1
        return cls(
            snapshot.users.take(users),
            snapshot.items.take(items),
            Matrix(offsets(user_counts[users]), renumbered[feedback.item_index], feedback.values, len(items)),
            snapshot.user_tags.take(users),
            snapshot.item_tags.take(items),
        )

    def __len__(self) -> int:
        return len(self.by_user.indices)

    @cached_property
    def by_item(self) -> Matrix:
        return self.by_user.transposed()
