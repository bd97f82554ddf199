"""Whether a candidate should replace the live model.

The candidate is judged before its refit. A refusal needs clear evidence, since an old model that stays
through noise is a failure too.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from priora.artifacts.artifact import Artifact
from priora.data.arrays import Mask
from priora.data.feedback import Target
from priora.data.interactions import Snapshot
from priora_trainer.evaluation.baseline import BASELINE
from priora_trainer.evaluation.measure import Lift
from priora_trainer.evaluation.scorecard import HEADLINE
from priora_trainer.training.spec import TrainingSpec
from priora_trainer.training.validation import Validation

# A candidate is clearly worse when it is this far behind even with two standard errors in its favour.
# The margin allows for the interactions that were hidden from it and not from the live model.
_TOLERANCE: dict[Target, float] = {"ranking": 0.10, "rating": 0.02}
_SMALLEST_SHARE_OF_DATA = 1 / 2
_FEWEST_TO_COLLAPSE = 100
_SMALLEST_SHARE_OF_LEAD = 1 / 3


@dataclass(frozen=True)
class Finding:
    passed: bool
    reason: str


def unseen_by(live: Artifact | None, snapshot: Snapshot) -> Mask | None:
    """The events that arrived after the live model's position."""
    if live is None or snapshot.arrival is None:
        return None
    return snapshot.arrival > live.position


def judge_size(live: Artifact, snapshot: Snapshot, cells: int, target: Target) -> Iterator[Finding]:
    """Whether the data has shrunk: all of it, or the `cells` of it that the candidate could learn from."""
    sizes = [("interactions", len(snapshot.events), len(live.history.events))]
    if live.model.target == target:
        sizes.append(("usable pairs of user and item", cells, int(live.model.users.counts.sum())))
    for what, now, before in sizes:
        if before >= _FEWEST_TO_COLLAPSE and now < _SMALLEST_SHARE_OF_DATA * before:
            yield Finding(False, f"the data has collapsed from {before:,} {what} to {now:,}")
            return


def judge_quality(live: Artifact, rehearsal: Validation | None, recipe: TrainingSpec) -> Iterator[Finding]:
    if rehearsal is None:
        yield Finding(True, "too little data could be held out to judge its quality")
        return
    split, target = rehearsal.split, rehearsal.split.target
    record: Mapping[str, Any] | None = live.metrics.get("evaluation") if live.model.target == target else None
    earlier_lead = Lift(**record["lead"]) if record else None

    against_baseline = _compare(rehearsal.lead, target, f"the {BASELINE[target]} baseline")
    if not against_baseline.passed and earlier_lead and _is_no_better(earlier_lead, rehearsal.lead, target):
        against_baseline = Finding(True, f"{against_baseline.reason}, but the live model was no better")
    yield against_baseline

    fresh = split.known(only=unseen_by(live, split.snapshot))
    # Users whom the live model would have to guess at would flatter any candidate.
    common = fresh.of_users(np.flatnonzero(live.model.users.ids.rows(fresh.users) >= 0))
    if live.model.target != target:
        yield Finding(True, "it was not compared with the live model, which answers another question")
    elif common.is_enough:
        rival = f"the live model, on {len(common):,} interactions that neither has seen"
        yield _compare(rehearsal.lead_over(live.model, common), target, rival)
    else:
        yield Finding(True, "too few interactions have arrived to compare it with the live model")

    if recipe.made(live) and earlier_lead:
        leads = [rehearsal.lead]
        if fresh.is_enough and 4 * len(fresh) > len(rehearsal.held_out):  # a large import may be the noise
            leads.append(rehearsal.lead_over(rehearsal.baseline, fresh))
        yield from _judge_signal(earlier_lead, leads)


def is_clearly_behind(lead: Lift, target: Target) -> bool:
    return lead.share + 2 * lead.error < -_TOLERANCE[target]


def _compare(lead: Lift, target: Target, rival: str) -> Finding:
    behind = is_clearly_behind(lead, target)
    standing = (
        "better than" if lead.share > 2 * lead.error else f"{'' if behind else 'not '}clearly worse than"
    )
    larger, smaller = lead.scale, lead.scale * (1 - abs(lead.share))
    ours, theirs = (larger, smaller) if (lead.share > 0) == (target == "ranking") else (smaller, larger)
    gap = f"{ours:#.3g} against {theirs:#.3g}, give or take {2 * lead.error * lead.scale:.2g}"
    return Finding(not behind, f"its {HEADLINE[target].upper()} is {standing} that of {rival} ({gap})")


def _is_no_better(earlier: Lift, now: Lift, target: Target) -> bool:
    """Where the baseline beats both, keeping the older model gains nothing."""
    change = Lift(now.share - earlier.share, math.hypot(now.error, earlier.error))
    return earlier.share < 0 and not is_clearly_behind(change, target)


def _judge_signal(earlier: Lift, leads: list[Lift]) -> Iterator[Finding]:
    """On scrambled data a model is no worse than any other, but its lead over the baseline is gone."""
    for now in leads:
        # The fall is measured in points, since a share of a figure near zero is mostly noise. A larger
        # catalogue lowers every figure, so a lead that clearly holds as a share has not fallen.
        before, after = earlier.share * earlier.scale, now.share * now.scale
        noise = math.hypot(earlier.error * earlier.scale, now.error * now.scale)
        has_fallen = before > 0 and after < min(_SMALLEST_SHARE_OF_LEAD * before, before - 3 * noise)
        if has_fallen and now.share - 2 * now.error < _SMALLEST_SHARE_OF_LEAD * earlier.share:
            yield Finding(
                False,
                f"the lead over the baseline has collapsed from {earlier.share:+.1%} to {now.share:+.1%} "
                "with the same settings, so the data may be scrambled",
            )
            return
