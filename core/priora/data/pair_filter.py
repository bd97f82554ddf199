"""A quick first test of whether a user and an item are among some pairs."""

import numpy as np

from priora.data.arrays import Ints, Mask

_PAIRS_AT_ONCE = 1 << 18


class PairFilter:
    """A hashed set of (user, item) pairs. It lets a few others through, and costs less than an exact one."""

    def __init__(self, users: Ints, items: Ints) -> None:
        self._slots = np.zeros(1 << min(len(users).bit_length() + 7, 24), bool)
        self._slots[self._slot(users, items)] = True

    def contains(self, users: Ints, items: Ints) -> Mask:
        found = np.empty(len(users), bool)
        for start in range(0, len(users), _PAIRS_AT_ONCE):
            rows = slice(start, start + _PAIRS_AT_ONCE)
            found[rows] = self._slots.take(self._slot(users[rows], items[rows]))
        return found

    def _slot(self, users: Ints, items: Ints) -> Ints:
        return (users * 1_000_003 + items) & (len(self._slots) - 1)
