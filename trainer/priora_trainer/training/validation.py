"""Fits with some interactions held out, to choose settings and epochs, to calibrate and to measure."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from priora.data.arrays import Mask
from priora.data.feedback import FeedbackRules, Target
from priora.data.interactions import Snapshot
from priora.errors import TrainingFailed
from priora.scoring.factor_model import FactorModel
from priora_trainer.contract import Algorithm
from priora_trainer.dataset import usable
from priora_trainer.evaluation.baseline import BASELINE, baseline
from priora_trainer.evaluation.calibration import calibrated, reliability
from priora_trainer.evaluation.held_out import HeldOut
from priora_trainer.evaluation.measure import Lift
from priora_trainer.evaluation.metrics import DEFAULT_K
from priora_trainer.evaluation.scorecard import HEADLINE, headline, scorecard
from priora_trainer.evaluation.split import Split
from priora_trainer.evaluation.splitters import has_times, hide_recent_sample
from priora_trainer.training.fitting import Fit, Overrides, Point, candidates, fit
from priora_trainer.training.paging import page_out

OnProgress: TypeAlias = Callable[[str, Point, int], None]
"""As `OnEpoch`, after the name of the stage."""

# A check scores every item for every sampled user, so a large catalogue gets fewer users.
_SCORES_PER_CHECK = 150_000_000
_FEWEST_USERS, _MOST_USERS = 1_000, 5_000
# Past this many cells a fit takes minutes, and only the best guess at the settings is tried.
_MOST_CELLS_TO_CHOOSE = 20_000_000


def silently(stage: str, point: Point, epochs: int) -> None:
    """The `OnProgress` of a caller who shows none."""


@dataclass(frozen=True, eq=False)
class Validation:
    split: Split
    held_out: HeldOut
    fit: Fit  # the best of those tried, calibrated
    tried: list[dict[str, Any]]

    @cached_property
    def baseline(self) -> FactorModel:
        return calibrated(baseline(self.split.train, self.split.target), self.held_out)

    @cached_property
    def lead(self) -> Lift:
        """Over the baseline."""
        assert self.fit.quality is not None
        return Lift.of(self.fit.quality, headline(self.baseline, self.held_out))

    def lead_over(self, rival: FactorModel, held_out: HeldOut) -> Lift:
        return Lift.of(headline(self.fit.model, held_out), headline(rival, held_out))

    def report(self, threads: int | None) -> dict[str, Any]:
        held_out, target = self.held_out, self.split.target
        pairs, baseline_pairs = (reliability(model, held_out) for model in (self.fit.model, self.baseline))
        return {
            "split": "recent" if has_times(self.split.snapshot.events) else "random",
            "held_out": {
                "interactions": len(held_out),
                "users": len(held_out.users),
                **self.split.newcomers(),
            },
            "headline": HEADLINE[target],
            "k": DEFAULT_K,
            "model": scorecard(self.fit.model, held_out, pairs, threads=threads),
            "baseline_name": BASELINE[target],
            "baseline": scorecard(self.baseline, held_out, baseline_pairs, threads=threads),
            "lead": asdict(self.lead),
            "reliability": pairs.bins if pairs else [],
            "tried": self.tried,
        }


def validation_split(
    snapshot: Snapshot, rules: FeedbackRules, target: Target, favoured: Mask | None = None
) -> Split:
    items = int(snapshot.events.item_index.max(initial=0)) + 1
    users = min(_MOST_USERS, max(_FEWEST_USERS, _SCORES_PER_CHECK // items))
    hidden = hide_recent_sample(
        snapshot.events, usable(snapshot.events, rules, target), users, np.random.default_rng(0), favoured
    )
    return Split(snapshot, rules, target, hidden)


def overturns(lead: Lift) -> bool:
    """Whether a later guess at the settings has won by enough. An earlier one is the likelier.

    Take the later to be 10% behind, give or take 10%. After a lead measured with some error, it is more
    likely ahead than not if the lead exceeds 10 times the squared error. Precise ties go to the earlier too.
    """
    return lead.share > max(10 * lead.error**2, lead.error / 2)


def rehearse(
    algorithm: Algorithm[Any],
    split: Split,
    settings: Overrides,
    threads: int | None,
    on_progress: OnProgress,
    start: FactorModel | None = None,
) -> Validation | None:
    """None if too little could be held out."""
    held_out = split.known()
    if not held_out.is_enough:
        return None
    configs = candidates(algorithm, split.train, settings)
    if len(split.train) > _MOST_CELLS_TO_CHOOSE:
        configs = configs[:1]
    page_out(split.snapshot.events)
    best: Fit | None = None
    tried, failures = [], []
    for number, config in enumerate(configs, 1):
        stage = f"trying settings {number} of {len(configs)}" if len(configs) > 1 else "evaluating"
        on_epoch = partial(on_progress, stage)
        try:
            attempt = fit(
                algorithm,
                split.train,
                config,
                threads=threads,
                held_out=held_out,
                start=start,
                on_epoch=on_epoch,
            )
        except TrainingFailed as failure:
            failures.append(failure)
            continue
        assert attempt.quality is not None
        tried.append({"config": attempt.config.model_dump(), "value": attempt.quality.value})
        if best is None or best.quality is None or overturns(Lift.of(attempt.quality, best.quality)):
            best = attempt
    if best is None:
        raise failures[0]
    return Validation(split, held_out, replace(best, model=calibrated(best.model, held_out)), tried)
