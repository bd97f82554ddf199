"""Which algorithm and settings a model is trained with."""

from dataclasses import dataclass, field
from typing import Any

from priora.artifacts.artifact import Artifact
from priora.config.sections import RankerChoice
from priora.data.feedback import FeedbackRules
from priora.data.interactions import Events
from priora_trainer.contract import Algorithm
from priora_trainer.dataset import usable
from priora_trainer.training.fitting import Overrides

_RATED_SHARE = 0.9


@dataclass(frozen=True)
class TrainingSpec:
    """What to train: an algorithm, the rules that turn events into feedback, and the user's settings."""

    algorithm: Algorithm[Any]
    rules: FeedbackRules
    settings: Overrides = field(default_factory=dict)  # those not given adapt to the data
    reason: str = "as asked"  # why this algorithm; completes "Training bpr, ..."
    warm_start: bool = False  # continue from the live model where that is possible
    ranker: RankerChoice = "off"

    def matches(self, artifact: Artifact) -> bool:
        """Whether the artifact was trained with this algorithm and these settings, the seed aside."""
        theirs = {**artifact.metrics.get("settings", {}), "seed": None}
        return artifact.algorithm == self.algorithm.name and theirs == {**self.settings, "seed": None}


def default_algorithm(events: Events, rules: FeedbackRules) -> tuple[str, str]:
    """The name of the algorithm to use when none is chosen, and the reason for it."""
    counted, rated = (int(usable(events, rules, target).sum()) for target in ("ranking", "rating"))
    name = "bpmf" if rated / max(1, counted) >= _RATED_SHARE else "bpr"
    return name, f"since {100 * rated // max(1, counted)}% of the interactions carry a rating"
