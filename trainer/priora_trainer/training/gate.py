"""The promotion gate: whether a candidate model should replace the live one.

The candidate is judged before its refit. A refusal needs clear evidence, since an old model that stays
through noise is a failure too.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from priora.artifacts.artifact import Artifact
from priora.clock import NO_TIME
from priora.data.arrays import Mask
from priora.data.feedback import Target
from priora.data.interactions import Snapshot
from priora.recommend.state.serving_model import ServingModel
from priora_trainer.contract import Config
from priora_trainer.evaluation.baseline import BASELINE
from priora_trainer.evaluation.held_out import HeldOut
from priora_trainer.evaluation.measure import Lift
from priora_trainer.evaluation.replay import Replay
from priora_trainer.evaluation.replayed_lists import NEXT, OnMoment, ReplayedLists, replay_lists
from priora_trainer.evaluation.scorecard import HEADLINE
from priora_trainer.evaluation.split import Split
from priora_trainer.training.data_check import has_collapsed
from priora_trainer.training.reference import Reference
from priora_trainer.training.spec import TrainingSpec
from priora_trainer.training.validation import Validation, lift_on, random_split

# How far a candidate may fall behind. It allows for what was held out from it and not from the live model.
_TOLERANCE: dict[Target, float] = {"ranking": 0.10, "rating": 0.02}
_LARGE_IMPORT = 0.15  # as a share of what the live version learned from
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


def check_data_size(live: Artifact, snapshot: Snapshot, cells: int, spec: TrainingSpec) -> Iterator[Finding]:
    """Refuse if the data has shrunk: all of it, or the `cells` of it that the candidate could learn from."""
    sizes = [("interactions", len(snapshot.events), len(live.history.events))]
    # Other rules may keep fewer events on purpose. Another scale is no reason to lose half of the ratings.
    rules = replace(spec.rules, rating_scale=live.rules.rating_scale)
    if live.model.target == spec.algorithm.target and rules.is_like(live.rules):
        sizes.append(("usable pairs of user and item", cells, int(live.model.users.counts.sum())))
    for what, now, before in sizes:
        if has_collapsed(before, now):
            yield Finding(False, f"the data has collapsed from {before:,} {what} to {now:,}")
            return


def check_unjudged(reference: Reference, is_warm_start: bool) -> Finding:
    """The verdict on a candidate from which too little could be held out."""
    unjudged = "too little data could be held out to judge its quality"
    if is_warm_start:
        return Finding(True, f"{unjudged}, and it continues from the live version")
    if not reference.was_judged:
        return Finding(True, f"{unjudged}, and the live version was not judged either")
    return Finding(
        False, f"{unjudged}, whereas the live version was judged; --no-evaluate publishes it anyway"
    )


def check_quality(reference: Reference, validation: Validation) -> Iterator[Finding]:
    """Compare the candidate with the baseline, the live model, the live version's recipe and its lift."""
    live, split, candidate = reference.live, validation.split, validation.fit.model
    target, is_same_question = split.target, live.model.target == split.target
    against_baseline = _compare(validation.lift, target, f"the {BASELINE[target]} baseline")
    live_lift = reference.lift if is_same_question else None
    if not against_baseline.passed and live_lift and _is_no_better(live_lift, validation.lift, target):
        against_baseline = Finding(True, f"{against_baseline.reason}, but the live model was no better")
    yield against_baseline
    if not is_same_question:
        yield Finding(True, "it was not compared with the live model, which answers another question")
        return

    fresh, common = _fresh(live, split)
    if common.is_enough:
        other = f"the live model, on {len(common):,} interactions that neither has seen"
        yield _compare(lift_on(common, candidate, live.model), target, other)

    recipe = candidate if reference.spec.matches(live) else reference.fitted(split.snapshot, split.is_test)
    if recipe is None:
        yield Finding(True, "the live version's settings give no model of this data to compare it with")
        return
    lifts = [validation.lift]
    if recipe is not candidate:
        other = "the live version's settings, fitted on the same data"
        yield _compare(lift_on(validation.held_out, candidate, recipe), target, other)
        lifts = [lift_on(validation.held_out, recipe, validation.baseline)]
    if fresh.is_enough and 4 * len(fresh) > len(validation.held_out):  # a large import may be the noise
        lifts.append(lift_on(fresh, recipe, validation.baseline))
    if live_lift:
        yield _check_lift(live_lift, lifts)


def check_new_data(
    reference: Reference, validation: Validation, config: Config | None, has_crawlers: bool
) -> Iterator[Finding]:
    """Refuse if a large import has spoiled the model for the data that was there before.

    The other checks test on the latest interactions, which may be the damaged ones. This one holds out older
    ones, at random, since that tells a spoiled model from a sound one most clearly.
    """
    live, spec, snapshot = reference.live, reference.spec, validation.split.snapshot
    unseen, target = unseen_by(live, snapshot), spec.algorithm.target
    if unseen is None or live.model.target != target:
        return
    is_new = unseen & spec.rules.usable(snapshot.events, target)
    is_large = is_new.sum() > _LARGE_IMPORT * live.model.users.counts.sum()
    if not (is_new.any() if has_crawlers else is_large and not _may_forget(reference, validation)):
        return
    split = random_split(snapshot, spec.rules, target, among=~unseen)
    if not (older := split.known(only=~unseen, among=live.model.items.ids)).is_enough:
        return
    # A copy of the log would give the answers away, so some users are fitted without their own new data.
    unmixed = np.arange(0, len(older.users), 2)
    is_unmixed = np.isin(snapshot.events.user_index, snapshot.users.rows(older.users.take(unmixed)))
    with_new = reference.fitted(snapshot, split.is_test | (unseen & is_unmixed), config)
    if with_new is None or (without := reference.fitted(snapshot, split.is_test | unseen)) is None:
        return
    halves = older.of_users(unmixed), older.of_users(np.arange(1, len(older.users), 2))
    lifts = [lift_on(held_out, with_new, without) for held_out in (older, *halves) if held_out.is_enough]
    other = f"a fit without the {int(is_new.sum()):,} new interactions, on the older ones"
    yield _compare(min(lifts, key=lambda lift: lift.share + 2 * lift.error), target, other)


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


def _fresh(live: Artifact, split: Split) -> tuple[HeldOut, HeldOut]:
    """The held-out interactions that the live model has not seen, and those of them whose users it knows."""
    fresh = split.known(only=unseen_by(live, split.snapshot))
    # Users whom the live model would have to guess at would flatter any candidate.
    return fresh, fresh.of_users(np.flatnonzero(live.model.users.ids.rows(fresh.users) >= 0))


def _may_forget(reference: Reference, validation: Validation) -> bool:
    """Whether a ranking is right to leave the older data behind: by a half-life, or as tastes change."""
    if validation.split.target == "rating":
        return False
    if reference.spec.rules.half_life_days:
        return True
    _, common = _fresh(reference.live, validation.split)
    return common.is_enough and is_clearly_behind(
        lift_on(common, validation.baseline, validation.fit.model), "ranking"
    )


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


def _check_lift(earlier: Lift, lifts: list[Lift]) -> Finding:
    """Refuse if the lift over the baseline has collapsed, which is the only sign of scrambled data."""
    for now in lifts:
        # The fall is measured in points, since a share of a figure near zero is mostly noise. A larger
        # catalogue lowers every figure, so a lift that clearly holds as a share has not fallen.
        before, after = earlier.share * earlier.scale, now.share * now.scale
        noise = math.hypot(earlier.error * earlier.scale, now.error * now.scale)
        has_fallen = before > 0 and after < min(_MIN_SHARE_OF_LIFT * before, before - 3 * noise)
        if has_fallen and now.share - 2 * now.error < _MIN_SHARE_OF_LIFT * earlier.share:
            fall = f"the lead over the baseline has collapsed from {earlier.share:+.1%} to {now.share:+.1%}"
            return Finding(False, f"{fall} with the live version's settings, so the data may be scrambled")
    change = f"{earlier.share:+.1%} then, {lifts[0].share:+.1%} now"
    return Finding(True, f"the live version's settings have kept their lead over the baseline ({change})")
