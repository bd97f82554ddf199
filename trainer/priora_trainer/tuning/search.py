"""Searching for settings with Optuna, on the validation split that `priora train` uses."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from priora.errors import InvalidInput, TrainingFailed
from priora_trainer.contract import Range
from priora_trainer.evaluation.scorecard import HEADLINE
from priora_trainer.evaluation.split import Split
from priora_trainer.training.fitting import CurvePoint, fit
from priora_trainer.training.spec import TrainingSpec
from priora_trainer.training.validation import OnProgress, validate

_RANDOM_TRIALS = 5
# A small learning rate starts slowly, so no trial is judged in this share of its epochs.
_WARMUP_SHARE = 0.2


@dataclass
class Trial:
    """One setting of an algorithm that was tried. It is plain data, so that a search can be resumed."""

    algorithm: str
    settings: dict[str, Any]  # those searched; none in the trial of an algorithm's defaults
    state: Literal["complete", "pruned", "failed"] = "complete"
    value: float | None = None
    checks: list[tuple[int, float]] = field(default_factory=list)  # epoch and held-out figure


class _OutOfTime(Exception):
    """Raised from within a trial to end the search."""


class Search:
    """A search over one or more algorithms. Their defaults come first, so the best trial is never worse."""

    def __init__(self, split: Split, specs: Sequence[TrainingSpec], earlier: Sequence[Trial] = ()) -> None:
        self.split, self.held_out, self.trials = split, split.known(), list(earlier)
        if not self.held_out.is_enough:
            raise TrainingFailed("there is too little data to hold any out, so settings cannot be compared")
        self.specs = {spec.algorithm.name: spec for spec in specs}
        self.spaces = {name: _space(spec) for name, spec in self.specs.items()}
        # Epochs of different algorithms do not compare, so each has a study, and a pruner, to itself.
        self.studies = {name: self._study(name) for name, space in self.spaces.items() if space}

    @property
    def best(self) -> Trial | None:
        sign = 1 if self.split.target == "ranking" else -1
        complete = [trial for trial in self.trials if trial.state == "complete"]
        return max(complete, key=lambda trial: sign * (trial.value or 0), default=None)

    def run(self, seconds: float | None, threads: int | None, on_progress: OnProgress) -> Iterator[Trial]:
        """Run and yield trials without end, unless time runs out or there is nothing to vary."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)

        def report(_: str, point: CurvePoint, epochs: int) -> None:
            if self.best and time.monotonic() > deadline:
                raise _OutOfTime
            on_progress(f"trial {len(self.trials) + 1}", point, epochs)

        for name in self._algorithm_order():
            try:
                is_first = all(trial.algorithm != name for trial in self.trials)
                trial = (self._try_defaults if is_first else self._try_suggestion)(name, threads, report)
            except _OutOfTime:
                return
            self.trials.append(trial)
            yield trial
            if time.monotonic() > deadline:
                return

    def _algorithm_order(self) -> Iterator[str]:
        """The algorithm of each trial: all the defaults, then by turns the best so far and the next one."""
        yield from (name for name in self.specs if all(trial.algorithm != name for trial in self.trials))
        names = list(self.studies)
        for turn in count(len(self.trials)) if names else ():
            best = self.best.algorithm if self.best else None
            yield best if turn % 2 and best in self.studies else names[turn // 2 % len(names)]

    def _try_defaults(self, name: str, threads: int | None, report: OnProgress) -> Trial:
        spec = self.specs[name]
        try:
            validation = validate(spec.algorithm, self.split, spec.settings, threads, report)
        except TrainingFailed:
            return Trial(name, {}, "failed")
        assert validation is not None and validation.fit.quality is not None
        return Trial(name, {}, value=validation.fit.quality.value)

    def _try_suggestion(self, name: str, threads: int | None, report: OnProgress) -> Trial:
        spec, study, headline = self.specs[name], self.studies[name], HEADLINE[self.split.target]
        asked = study.ask(self.spaces[name])
        trial = Trial(name, asked.params)

        def check(point: CurvePoint, epochs: int) -> None:
            report(name, point, epochs)
            if headline in point and _WARMUP_SHARE * epochs <= point["epoch"] < epochs:
                trial.checks.append((int(point["epoch"]), point[headline]))
                asked.report(point[headline], int(point["epoch"]))
                if asked.should_prune():
                    raise optuna.TrialPruned

        repeats = (t for t in self.trials if (t.algorithm, t.settings) == (name, trial.settings))
        try:
            if repeat := next(repeats, None):
                trial = repeat
            else:
                train, settings = self.split.train, {**trial.settings, **spec.settings}
                result = fit(name, train, settings, threads=threads, held_out=self.held_out, on_epoch=check)
                trial.value = result.quality.value if result.quality else None
        except optuna.TrialPruned:
            trial.state = "pruned"
        except (TrainingFailed, InvalidInput):
            trial.state = "failed"
        study.tell(asked, trial.value, _state(trial))
        return trial

    def _study(self, name: str) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(
            direction="maximize" if self.split.target == "ranking" else "minimize",
            # A resumed search must not draw its first trials again.
            sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=len(self.trials)),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=_RANDOM_TRIALS // 2),
        )
        study.add_trials(
            optuna.trial.create_trial(
                state=_state(trial),
                value=trial.value,
                params=trial.settings,
                distributions=self.spaces[name],
                intermediate_values=dict(trial.checks),
            )
            for trial in self.trials
            if trial.algorithm == name and trial.settings
        )
        return study


def _state(trial: Trial) -> TrialState:
    """Optuna's state for a trial. A failure counts as pruned, since the sampler would ignore it."""
    return TrialState.COMPLETE if trial.state == "complete" else TrialState.PRUNED


def _space(spec: TrainingSpec) -> dict[str, BaseDistribution]:
    """The algorithm's ranges, less the settings that the user has fixed."""
    search = spec.algorithm.search
    return {name: _distribution(bounds) for name, bounds in search.items() if name not in spec.settings}


def _distribution(bounds: Range) -> BaseDistribution:
    if isinstance(bounds.low, int) and isinstance(bounds.high, int):
        return IntDistribution(bounds.low, bounds.high, log=True)
    return FloatDistribution(bounds.low, bounds.high, log=True)
