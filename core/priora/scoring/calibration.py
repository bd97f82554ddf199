"""Corrections fitted on held-out interactions. None of them changes an order."""

from dataclasses import dataclass

import numpy as np

from priora.data.arrays import Floats


@dataclass(frozen=True)
class Calibration:
    temperature: float = 1.0  # divides the margin of a pairwise preference
    # Past this size a margin counts by its logarithm. Least-squares scores span orders of magnitude, and no
    # one temperature suits them all.
    knee: float | None = None
    interval_scale: float = 1.0  # multiplies the width of a predictive interval

    def log_odds(self, margins: Floats) -> Floats:
        if self.knee is not None:
            margins = self.knee * np.arcsinh(margins / self.knee)
        return margins / self.temperature

    def probabilities(self, margins: Floats) -> Floats:
        return 0.5 + 0.5 * np.tanh(self.log_odds(margins) / 2)
