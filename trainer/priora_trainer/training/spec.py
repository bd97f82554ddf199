"""Which algorithm and settings a model is trained with."""

from dataclasses import dataclass, field
from typing import Any

from priora.artifacts.artifact import Artifact
from priora.data.feedback import FeedbackRules
from priora.data.interactions import Events
from priora_trainer.contract import Algorithm
from priora_trainer.dataset import usable
from priora_trainer.training.fitting import Overrides

_RATED_SHARE = 0.9


@dataclass(frozen=True)
class TrainingSpec:
    algorithm: Algorithm[Any]
    rules: FeedbackRules
    settings: Overrides = field(default_factory=dict)  # those not given adapt to the data
    why: str = "as asked"
    warm_start: bool = False  # continue from the live model where that is possible

    def made(self, artifact: Artifact) -> bool:
        """Whether it has this algorithm and these settings. Another seed is no other recipe."""
        theirs, ours = (
            {**given, "seed": None} for given in (artifact.metrics.get("settings", {}), self.settings)
        )
        return artifact.algorithm == self.algorithm.name and theirs == ours


def suited_to(events: Events, rules: FeedbackRules) -> tuple[str, str]:
    """An algorithm's name, and the reason for it."""
    counted, rated = (int(usable(events, rules, target).sum()) for target in ("ranking", "rating"))
    share = rated / max(1, counted)
    return (
        "bpmf" if share >= _RATED_SHARE else "bpr",
        f"since {100 * rated // max(1, counted)}% of the interactions carry a rating",
    )
