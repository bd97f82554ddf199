"""Learning a version's ranker, and judging it beside the factors. docs/internals/ranker.md has the method."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from priora.artifacts.artifact import Artifact
from priora.data import paging
from priora.data.arrays import Ints
from priora.data.feedback import FeedbackRules
from priora.data.interactions import History
from priora.data.saved_state import SavedState
from priora.recommend.state.serving_model import ServingModel
from priora.scoring.calibration import Calibration
from priora.scoring.factor_model import FactorModel
from priora.scoring.ranker import SHORTLISTS, Network, Ranker
from priora.scoring.signals.features import Signal
from priora_trainer.dataset import Dataset
from priora_trainer.evaluation.calibration import MIN_PAIRS, fit_curve, reliability_of
from priora_trainer.evaluation.measure import Lift
from priora_trainer.evaluation.replay import Replay
from priora_trainer.evaluation.replayed_lists import FACTORS, NEXT, OnMoment, ReplayedLists, replay_lists
from priora_trainer.evaluation.scorecard import as_scorecard
from priora_trainer.evaluation.splitters import has_times
from priora_trainer.execution.threads import Workers, start_workers
from priora_trainer.log import Log, event_count, page_out
from priora_trainer.ranker.counting import CountedLog
from priora_trainer.ranker.examples import Examples, SignalReplay, collect
from priora_trainer.ranker.moments import MIN_MOMENTS, ChosenMoments, choose_moments, learning_replay
from priora_trainer.ranker.network import default_network, fit_for_rare, fit_network, importance
from priora_trainer.ranker.version import choose_event_types, choose_shortlist, users_to_check
from priora_trainer.training import gate
from priora_trainer.training.fitting import Overrides, candidate_configs, fit
from priora_trainer.training.scratch import with_users_mapped
from priora_trainer.training.spec import TrainingSpec
from priora_trainer.training.validation import OnProgress, moment_progress

_GROWTH_TO_RELEARN = 1.5
_MAX_SWEEPS = 60
_MOMENTS_IN_MEMORY = 16  # reading one user from a mapped file may bring megabytes into memory
# Without times a ranker often gains only a few percent, which a standard error's margin would throw away.
_PRECISE = 0.05
_UNLEARNED = "There is too little data to learn a ranker from, so it gives the signals their default weights."


@dataclass(frozen=True, eq=False)
class SecondStage:
    """What was learned for a version's ranker. Without a network, it gets none."""

    network: Network | None = None
    event_types: Sequence[str] = ()
    calibration: Calibration = field(default_factory=Calibration)
    shortlist: int = SHORTLISTS[0]
    report: dict[str, Any] = field(default_factory=dict)  # docs/reference/quality-metrics.md lists the keys
    findings: Sequence[gate.Finding] = ()
    warnings: Sequence[str] = ()

    def finished(
        self, snapshot: Log, rules: FeedbackRules, model: FactorModel, threads: int | None
    ) -> Ranker | None:
        """The ranker of a model of the whole snapshot."""
        if self.network is None:
            return None
        with start_workers(threads) as workers:
            ranker = CountedLog.of(snapshot, rules, model).ranker(self.network, model, workers)
        return replace(
            ranker, event_types=self.event_types, calibration=self.calibration, shortlist=self.shortlist
        )


def can_reuse(live: Artifact, snapshot: Log, spec: TrainingSpec) -> bool:
    """Whether a warm start may keep the live version's network, or its verdict against one."""
    report = live.metrics.get("ranker", {})
    is_current = event_count(snapshot) < _GROWTH_TO_RELEARN * report.get("interactions", 0)
    has_same_inputs = (live.model.content is None) == (snapshot.content is None)
    return bool(is_current and has_same_inputs and report["choice"] == spec.ranker)


def reused(live: Artifact) -> SecondStage:
    report, ranker = {**live.metrics["ranker"], "reused": True}, live.ranker
    if ranker is None:
        return SecondStage(report=report)
    return SecondStage(ranker.network, ranker.event_types, ranker.calibration, ranker.shortlist, report)


def learn(
    snapshot: Log,
    spec: TrainingSpec,
    settings: Overrides,
    live: Artifact | None,
    threads: int | None,
    on_progress: OnProgress,
    scratch: Path | None = None,
) -> SecondStage:
    """Fit factors on the log's past, learn to rank from what came next, and replay the last of it."""
    event_types = choose_event_types(snapshot.events, spec.rules)
    replay = learning_replay(snapshot, spec.rules)
    if replay is None or (model := _past_model(replay, spec, settings, threads, on_progress)) is None:
        return _unlearned(snapshot, spec, event_types)
    moments, is_timed = choose_moments(replay), has_times(replay.future)
    users = (model := with_users_mapped(model, scratch)).users.embeddings

    def progress(stage: str) -> OnMoment:
        def on_moment(done: int, total: int) -> None:
            if done % _MOMENTS_IN_MEMORY == 0:
                paging.page_out(users.factors, users.draws)
            moment_progress(on_progress, stage)(done, total)

        return on_moment

    with start_workers(threads) as workers:
        ranker, trends = _past_counts(replay, spec, model, event_types, workers)

        def past(ranker: Ranker, chosen: Ints) -> Artifact:
            """A version of the past. It has the histories of the users to rank for at these moments."""
            history = replace(_history(replay, chosen, model), trends=trends)
            return Artifact(spec.algorithm.name, model, history, spec.rules, ranker=ranker)

        source = SignalReplay(replay, past(ranker, moments.to_learn))
        examples = collect(source, moments.to_learn, progress("learning the ranker"))
        del source
        network, validated, signals = _networks(*examples, moments, is_timed, workers)
        del examples

    def validate(chosen: Ints, stage: str) -> tuple[ReplayedLists, int, float | None]:
        return _validate(past(replace(ranker, network=validated), chosen), replay, chosen, progress(stage))

    lists, shortlist, recall = validate(moments.held_out, "validating the ranker")
    if spec.ranker == "auto" and _is_in_doubt(_lift(lists), is_timed, moments):
        lists, shortlist, recall = validate(moments.second_look, "validating the ranker further")

    lift = _lift(lists)
    is_kept, findings = spec.ranker == "on" or _wins(lift, is_timed), []
    if live and is_timed and (is_kept or live.ranker):
        served = lists if is_kept else replace(lists, lists={NEXT: lists.lists[FACTORS]})
        findings.append(gate.check_replay(live, served, progress("replaying the live version")))
    margins = lists.pairs()[0]
    is_enough = np.count_nonzero(margins) >= MIN_PAIRS
    calibration = Calibration(**fit_curve(margins, len(lists.moments)) if is_enough else {})
    report = {
        "interactions": event_count(snapshot),
        "split": "replay" if is_timed else "random",
        **replay_report(lists, calibration),
        "lead": asdict(lift),
        "signals": signals,
        "recall": recall,
    }
    return SecondStage(network if is_kept else None, event_types, calibration, shortlist, report, findings)


def replay_report(lists: ReplayedLists, calibration: Calibration) -> dict[str, Any]:
    """The sizes of a replay, and a scorecard for each of its strategies and baselines."""
    cards = {name: as_scorecard(lists.metrics(name)) for name in lists.lists}
    margins, users = lists.pairs()
    if len(margins) >= MIN_PAIRS:
        pairs = reliability_of(calibration.log_odds(margins), users)
        cards[NEXT] |= as_scorecard(pairs.figures)
    sizes = {"moments": len(lists.moments), "users": len(np.unique(lists.user_index))}
    return {**sizes, "k": lists.lists[NEXT].shape[1], "lists": cards}


def _past_model(
    replay: Replay, spec: TrainingSpec, settings: Overrides, threads: int | None, on_progress: OnProgress
) -> FactorModel | None:
    """A model that has seen nothing of the replay's future. None if the past holds nothing to fit."""
    algorithm = spec.algorithm
    if not len(dataset := Dataset.of(replay.snapshot, spec.rules, algorithm.target, replay.is_future)):
        return None
    page_out(replay.snapshot.events)
    config = candidate_configs(algorithm, dataset, settings)[0]
    if algorithm.target == "rating" and not algorithm.stops_early:  # a short chain finds the posterior mean
        config = config.model_copy(update={"epochs": min(config.epochs, _MAX_SWEEPS)})
    on_epoch = partial(on_progress, "fitting the past")
    return fit(algorithm, dataset, config, threads=threads, on_epoch=on_epoch).model


def _past_counts(
    replay: Replay, spec: TrainingSpec, model: FactorModel, event_types: Sequence[str], workers: Workers
) -> tuple[Ranker, SavedState]:
    """An unlearned ranker of the past, and the past's trends."""
    counted = CountedLog.of(replay.snapshot, spec.rules, model, replay.past_items, replay.is_future)
    ranker = counted.ranker(default_network(has_times(replay.future)), model, workers)
    return replace(ranker, event_types=event_types), counted.trends(event_types)


def _history(replay: Replay, moments: Ints, model: FactorModel) -> History:
    users = replay.moments.user_index[moments]
    history = replay.history(np.append(users, replay.snapshot.users.rows(users_to_check(model))))
    page_out(replay.snapshot.events)
    return history


def _networks(
    examples: Examples, cold: Examples | None, moments: ChosenMoments, is_timed: bool, workers: Workers
) -> tuple[Network, Network, dict[Signal, float]]:
    """The network of all the examples, that of those not held out, and the signals' importance."""
    earlier, for_rare = examples.before(moments.held_out[0]), None
    if cold and len((cold := cold.before(moments.held_out[0])).moments) >= MIN_MOMENTS:
        for_rare = fit_for_rare(cold, examples, is_timed, workers)
    network = validated = fit_network(earlier, is_timed, workers)
    if len(examples.moments) > len(earlier.moments):
        network = fit_network(examples, is_timed, workers)
    signals = importance(network, examples)
    return replace(network, for_rare=for_rare), replace(validated, for_rare=for_rare), signals


def _validate(
    past: Artifact, replay: Replay, moments: Ints, on_moment: OnMoment
) -> tuple[ReplayedLists, int, float | None]:
    """The lists at some held-out moments, and the outcome of `choose_shortlist` after them."""
    model = ServingModel(past, past.rules)
    model.items.enable_pruning()
    lists = replay_lists(model, replay, moments, on_moment)
    active = [replay.snapshot.users[user] for user in lists.user_index.tolist()]
    return lists, *choose_shortlist(model, active)


def _lift(lists: ReplayedLists) -> Lift:
    return Lift.of(lists.metrics(NEXT)["ndcg"], lists.metrics(FACTORS)["ndcg"])


def _wins(lift: Lift, is_timed: bool) -> bool:
    return lift.share > (lift.error if is_timed else max(lift.error - _PRECISE, 0))


def _is_in_doubt(lift: Lift, is_timed: bool, moments: ChosenMoments) -> bool:
    """Whether a ranker that has not won may yet be well ahead, and there are enough moments to tell."""
    has_more = len(moments.second_look) > 2 * len(moments.held_out)
    return has_more and not _wins(lift, is_timed) and lift.share + 2 * lift.error > 2 * _PRECISE


def _unlearned(snapshot: Log, spec: TrainingSpec, event_types: Sequence[str]) -> SecondStage:
    if spec.ranker != "on":
        return SecondStage()
    return SecondStage(
        default_network(has_times(snapshot.events), snapshot.content is not None),
        event_types,
        warnings=[_UNLEARNED],
    )
