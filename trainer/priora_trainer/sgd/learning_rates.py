"""How large a step each row takes for each positive."""

from dataclasses import dataclass

import numpy as np

from priora.data.arrays import Floats, Ints
from priora.scoring.fold_in.least_squares import confidences
from priora_trainer.dataset import Dataset
from priora_trainer.kernels.sampling import UNIT_WEIGHT

_SAMPLED_VALUES = 20_000
_VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Pacing:
    """For a row that an epoch updates n times, the step is `first_rate` / n ** `slowing`.

    Its penalty is that of n + `extra_penalties` updates. The constants were chosen together on validation
    splits of data with 3 to 130 interactions for each user.
    """

    first_rate: float
    slowing: float
    extra_penalties: float
    drawn_as_negative: bool

    def rates(self, updates: Floats) -> Floats:
        return self.first_rate / updates**self.slowing

    def updates(self, counts: Ints | Floats) -> Floats:
        updates: Floats = np.maximum(counts + self.drawn_as_negative * counts.mean(), 1.0)
        return updates

    def paces(self, counts: Ints, haste: float, penalty: float) -> Floats:
        """(rows, 2): each row's rate, times `haste`, and its penalty for one update."""
        updates = self.updates(counts)
        columns = haste * self.rates(updates), penalty * (1 + self.extra_penalties / updates)
        return np.column_stack(columns).astype(np.float32)


USERS = Pacing(first_rate=0.7, slowing=0.5, extra_penalties=30, drawn_as_negative=False)
ITEMS = Pacing(first_rate=3.0, slowing=0.75, extra_penalties=10, drawn_as_negative=True)


def natural_rate(dataset: Dataset) -> float:
    """The geometric mean of an average user's step and an average item's: what `learning_rate` replaces."""
    user, item = (
        pacing.rates(pacing.updates(np.array([len(dataset) / len(ids)]))).item()
        for pacing, ids in ((USERS, dataset.users), (ITEMS, dataset.items))
    )
    return float(f"{np.sqrt(user * item):.2g}")


def positive_weights(values: Floats) -> tuple[Ints, float]:
    """Each positive's weight as a byte, damped and about 1 on average; and the median value.

    Values count by their ratio to the median, so the unit in which events are weighed does not matter.
    """
    sample = values[:: 1 + len(values) // _SAMPLED_VALUES]
    usual = float(np.median(sample))
    unit = UNIT_WEIGHT / confidences(sample / usual).mean()
    weights = np.empty(len(values), np.uint8)
    for first in range(0, len(values), _VALUES_AT_ONCE):
        part = slice(first, first + _VALUES_AT_ONCE)
        weights[part] = np.clip(np.rint(unit * confidences(values[part] / usual)), 1, 255)
    return weights, usual
