"""When to check a fit on held-out data, which epoch's model to keep, and when to give up."""

import math

from priora_trainer.evaluation.measure import Lift, Measure

# Checks thin out as the fit goes on, as its progress does.
_GROWTH = 1.5
_FIRST_CHECK = 3
# The share of the epochs that may pass without a new best. SGD can linger at the level of popularity for a
# while before it finds anything personal.
_PATIENCE = 1 / 3


class EarlyStopping:
    """The epochs at which a fit is scored on held-out data, and the best score so far."""

    def __init__(self, epochs: int) -> None:
        count = 1 + int(math.log(max(1, epochs / _FIRST_CHECK), _GROWTH))
        self.checks = {round(epochs / _GROWTH**step) for step in range(count)}
        self.should_stop = False
        self._patience = max(_FIRST_CHECK, _PATIENCE * epochs)
        self._best: Measure | None = None
        self._best_epoch = 0

    def update(self, epoch: int, quality: Measure) -> bool:
        """Note a score, and return whether to keep this epoch's model."""
        lift = Lift.of(quality, self._best or quality)
        if self._best is None or lift.share > 0:
            self._best, self._best_epoch = quality, epoch
        self.should_stop = epoch - self._best_epoch >= self._patience
        # A later model within noise of the best is kept: on little data, an early peak is usually luck.
        return lift.share >= -lift.error
