"""Which algorithm and settings a model is trained with."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from priora.model.artifact import Artifact
from priora.model.feedback import FeedbackRules
from priora.model.interactions import Events
from priora_trainer.algorithms.algorithm import Algorithm
from priora_trainer.fitting import Overrides

_RATED_SHARE = 0.9


@dataclass(frozen=True)
class Recipe:
    algorithm: Algorithm[Any]
    rules: FeedbackRules
    settings: Overrides = field(default_factory=dict)  # those not given adapt to the data
    why: str = "as asked"
    warm_start: bool = False  # continue from the live model where that is possible

    def made(self, artifact: Artifact) -> bool:
        return artifact.algorithm == self.algorithm.name and artifact.metrics.get("settings") == self.settings


def suited_to(events: Events, rules: FeedbackRules) -> tuple[str, str]:
    """An algorithm's name, and the reason for it."""
    used = [rules.train_on is None or name in rules.train_on for name in events.event_names]
    counted = np.array(used, bool)[events.event_index]
    share = (counted & ~np.isnan(events.rating)).sum() / max(1, int(counted.sum()))
    return "bpmf" if share >= _RATED_SHARE else "bpr", f"since {share:.0%} of the interactions carry a rating"
