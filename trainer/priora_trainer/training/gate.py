"""The promotion gate: whether a candidate model should replace the live one.

The candidate is judged before its refit. A refusal needs clear evidence, since an old model that stays
through noise is a failure too.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from priora.artifacts.artifact import Artifact
from priora.clock import NO_TIME
from priora.data.arrays import Mask
from priora.data.feedback import Target
from priora.data.interactions import Snapshot
from priora.recommend.state.serving_model import ServingModel
from priora_trainer.evaluation.baseline import BASELINE
from priora_trainer.evaluation.measure import Lift
from priora_trainer.evaluation.replay import Replay
from priora_trainer.evaluation.replayed_lists import NEXT, OnMoment, ReplayedLists, replay_lists
from priora_trainer.evaluation.scorecard import HEADLINE
from priora_trainer.training.spec import TrainingSpec
from priora_trainer.training.validation import Validation

# How far a candidate may fall behind. It allows for what was held out from it and not from the live model.
_TOLERANCE: dict[Target, float] = {"ranking": 0.10, "rating": 0.02}
_MIN_SHARE_OF_DATA = 1 / 2
_MIN_SIZE_TO_COLLAPSE = 100
_MIN_SHARE_OF_LIFT = 1 / 3
_MIN_MOMENTS, _MAX_EVENTS_TO_REPLAY = 50, 1_000_000


@dataclass(frozen=True)
class Finding:
    """The outcome of one of the gate's checks."""

    passed: bool
    reason: str


def unseen_by(live: Artifact | None, snapshot: Snapshot) -> Mask | None:
    """The events that arrived after the live model's position."""
    if live is None or snapshot.arrival is None:
        return None
    return snapshot.arrival > live.position


def check_data_size(live: Artifact, snapshot: Snapshot, cells: int, target: Target) -> Iterator[Finding]:
    """Refuse if the data has shrunk: all of it, or the `cells` of it that the candidate could learn from."""
    sizes = [("interactions", len(snapshot.events), len(live.history.events))]
    if live.model.target == target:
        sizes.append(("usable pairs of user and item", cells, int(live.model.users.counts.sum())))
    for what, now, before in sizes:
        if before >= _MIN_SIZE_TO_COLLAPSE and now < _MIN_SHARE_OF_DATA * before:
            yield Finding(False, f"the data has collapsed from {before:,} {what} to {now:,}")
            return


def check_quality(live: Artifact, validation: Validation | None, spec: TrainingSpec) -> Iterator[Finding]:
    """Compare the candidate with the baseline, with the live model, and with the live model's lift."""
    if validation is None:
        yield Finding(True, "too little data could be held out to judge its quality")
        return
    split, target = validation.split, validation.split.target
    record: Mapping[str, Any] | None = live.metrics.get("evaluation") if live.model.target == target else None
    live_lift = Lift(**record["lead"]) if record else None

    against_baseline = _compare(validation.lift, target, f"the {BASELINE[target]} baseline")
    if not against_baseline.passed and live_lift and _is_no_better(live_lift, validation.lift, target):
        against_baseline = Finding(True, f"{against_baseline.reason}, but the live model was no better")
    yield against_baseline

    fresh = split.known(only=unseen_by(live, split.snapshot))
    # Users whom the live model would have to guess at would flatter any candidate.
    common = fresh.of_users(np.flatnonzero(live.model.users.ids.rows(fresh.users) >= 0))
    if live.model.target != target:
        yield Finding(True, "it was not compared with the live model, which answers another question")
    elif common.is_enough:
        other = f"the live model, on {len(common):,} interactions that neither has seen"
        yield _compare(validation.lift_over(live.model, common), target, other)
    else:
        yield Finding(True, "too few interactions have arrived to compare it with the live model")

    if spec.matches(live) and live_lift:
        lifts = [validation.lift]
        if fresh.is_enough and 4 * len(fresh) > len(validation.held_out):  # a large import may be the noise
            lifts.append(validation.lift_over(validation.baseline, fresh))
        yield from _check_lift(live_lift, lifts)


def check_replay(live: Artifact, lists: ReplayedLists, on_moment: OnMoment) -> Finding:
    """Compare the candidate's `lists` with the live version's, at the moments later than all that it saw."""
    replay = lists.replay
    snapshot, moments = replay.snapshot, replay.moments
    unseen = unseen_by(live, snapshot)
    times = replay.future.timestamp[moments.known[lists.moments]]
    is_later = times > live.history.events.timestamp.max(initial=NO_TIME)
    if unseen is None or is_later.sum() < _MIN_MOMENTS:
        return Finding(True, "too few later interactions have arrived to replay it beside the live model")
    if unseen.sum() > _MAX_EVENTS_TO_REPLAY:
        return Finding(True, "too many interactions have arrived to replay it beside the live model")
    since_live = Replay(snapshot, replay.rules, unseen)
    # Both replays end with the same moments.
    chosen = lists.moments[is_later] + len(since_live.moments.known) - len(moments.known)
    theirs = replay_lists(ServingModel(live, replay.rules), since_live, chosen, on_moment, baselines=False)
    lift = Lift.of(lists.take(is_later).metrics(NEXT)["ndcg"], theirs.metrics(NEXT)["ndcg"])
    return _compare(lift, "ranking", f"the live model, in a replay of {len(chosen):,} later moments")


def is_clearly_behind(lift: Lift, target: Target) -> bool:
    """Whether a lift is below the tolerance even with two standard errors in its favour."""
    return lift.share + 2 * lift.error < -_TOLERANCE[target]


def _compare(lift: Lift, target: Target, other: str) -> Finding:
    behind = is_clearly_behind(lift, target)
    worse = "clearly worse than" if behind else "not clearly worse than"
    standing = "better than" if lift.share > 2 * lift.error else worse
    larger, smaller = lift.scale, lift.scale * (1 - abs(lift.share))
    ours, theirs = (larger, smaller) if (lift.share > 0) == (target == "ranking") else (smaller, larger)
    gap = f"{ours:#.3g} against {theirs:#.3g}, give or take {2 * lift.error * lift.scale:.2g}"
    return Finding(not behind, f"its {HEADLINE[target].upper()} is {standing} that of {other} ({gap})")


def _is_no_better(earlier: Lift, now: Lift, target: Target) -> bool:
    """Whether the live model also lost to the baseline, and by as much, so that keeping it gains nothing."""
    change = Lift(now.share - earlier.share, math.hypot(now.error, earlier.error))
    return earlier.share < 0 and not is_clearly_behind(change, target)


def _check_lift(earlier: Lift, lifts: list[Lift]) -> Iterator[Finding]:
    """Refuse if the lift over the baseline has collapsed, which is the only sign of scrambled data."""
    for now in lifts:
        # The fall is measured in points, since a share of a figure near zero is mostly noise. A larger
        # catalogue lowers every figure, so a lift that clearly holds as a share has not fallen.
        before, after = earlier.share * earlier.scale, now.share * now.scale
        noise = math.hypot(earlier.error * earlier.scale, now.error * now.scale)
        has_fallen = before > 0 and after < min(_MIN_SHARE_OF_LIFT * before, before - 3 * noise)
        if has_fallen and now.share - 2 * now.error < _MIN_SHARE_OF_LIFT * earlier.share:
            fall = f"the lead over the baseline has collapsed from {earlier.share:+.1%} to {now.share:+.1%}"
            yield Finding(False, f"{fall} with the same settings, so the data may be scrambled")
            return
