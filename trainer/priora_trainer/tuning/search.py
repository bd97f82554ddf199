"""Searching for settings with Optuna, on the validation split that `priora train` uses."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from priora.errors import InvalidInput, TrainingFailed
from priora_trainer.contract import Range
from priora_trainer.evaluation.scorecard import HEADLINE
from priora_trainer.evaluation.split import Split
from priora_trainer.training.fitting import Point, fit
from priora_trainer.training.spec import TrainingSpec
from priora_trainer.training.validation import OnProgress, rehearse, silently

_RANDOM_TRIALS = 5
# A small learning rate starts slowly, so no trial is judged in this share of its epochs.
_GRACE = 0.2


@dataclass
class Trial:
    """Plain data, so that a search can be stored and resumed."""

    algorithm: str
    settings: dict[str, Any]  # those searched; none in the trial of an algorithm's defaults
    state: Literal["complete", "pruned", "failed"] = "complete"
    value: float | None = None
    checks: list[tuple[int, float]] = field(default_factory=list)  # epoch and held-out figure


class _OutOfTime(Exception):
    pass


class Search:
    """Each algorithm's defaults come first, so the best trial is never worse than they are."""

    def __init__(self, split: Split, recipes: Sequence[TrainingSpec], earlier: Sequence[Trial] = ()) -> None:
        self.split, self.held_out, self.trials = split, split.known(), list(earlier)
        if not self.held_out.is_enough:
            raise TrainingFailed("there is too little data to hold any out, so settings cannot be compared")
        self.recipes = {recipe.algorithm.name: recipe for recipe in recipes}
        self.spaces = {name: _space(recipe) for name, recipe in self.recipes.items()}
        # Epochs of different algorithms do not compare, so each has a study, and a pruner, to itself.
        self.studies = {name: self._study(name) for name, space in self.spaces.items() if space}

    @property
    def best(self) -> Trial | None:
        sign = 1 if self.split.target == "ranking" else -1
        complete = [trial for trial in self.trials if trial.state == "complete"]
        return max(complete, key=lambda trial: sign * (trial.value or 0), default=None)

    def run(
        self, seconds: float | None = None, threads: int | None = None, on_progress: OnProgress = silently
    ) -> Iterator[Trial]:
        """Trials without end, unless time runs out or there is nothing to vary."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)

        def watch(_: str, point: Point, epochs: int) -> None:
            if self.best and time.monotonic() > deadline:
                raise _OutOfTime
            on_progress(f"trial {len(self.trials) + 1}", point, epochs)

        for name in self._turns():
            try:
                is_first = all(trial.algorithm != name for trial in self.trials)
                trial = self._defaults(name, threads, watch) if is_first else self._next(name, threads, watch)
            except _OutOfTime:
                return
            self.trials.append(trial)
            yield trial
            if time.monotonic() > deadline:
                return

    def _turns(self) -> Iterator[str]:
        """After the defaults, every other trial goes to the leader, and the rest go round."""
        yield from (name for name in self.recipes if all(trial.algorithm != name for trial in self.trials))
        names = list(self.studies)
        for turn in count(len(self.trials)) if names else ():
            leader = self.best.algorithm if self.best else None
            yield leader if turn % 2 and leader in self.studies else names[turn // 2 % len(names)]

    def _defaults(self, name: str, threads: int | None, watch: OnProgress) -> Trial:
        recipe = self.recipes[name]
        try:
            rehearsal = rehearse(recipe.algorithm, self.split, recipe.settings, threads, watch)
        except TrainingFailed:
            return Trial(name, {}, "failed")
        assert rehearsal is not None and rehearsal.fit.quality is not None
        return Trial(name, {}, value=rehearsal.fit.quality.value)

    def _next(self, name: str, threads: int | None, watch: OnProgress) -> Trial:
        recipe, study, headline = self.recipes[name], self.studies[name], HEADLINE[self.split.target]
        asked = study.ask(self.spaces[name])
        trial = Trial(name, asked.params)

        def on_epoch(point: Point, epochs: int) -> None:
            watch(name, point, epochs)
            if headline in point and _GRACE * epochs <= point["epoch"] < epochs:
                trial.checks.append((int(point["epoch"]), point[headline]))
                asked.report(point[headline], int(point["epoch"]))
                if asked.should_prune():
                    raise optuna.TrialPruned

        repeats = (t for t in self.trials if (t.algorithm, t.settings) == (name, trial.settings))
        try:
            if repeat := next(repeats, None):
                trial = repeat
            else:
                settings = {**trial.settings, **recipe.settings}
                result = fit(
                    name,
                    self.split.train,
                    settings,
                    threads=threads,
                    held_out=self.held_out,
                    on_epoch=on_epoch,
                )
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
    """A divergence counts as pruned, which the sampler learns to avoid; it would ignore a failure."""
    return TrialState.COMPLETE if trial.state == "complete" else TrialState.PRUNED


def _space(recipe: TrainingSpec) -> dict[str, BaseDistribution]:
    """The algorithm's ranges, less the settings that the user has fixed."""
    search = recipe.algorithm.search
    return {name: _distribution(choices) for name, choices in search.items() if name not in recipe.settings}


def _distribution(choices: Range | Sequence[Any]) -> BaseDistribution:
    if not isinstance(choices, Range):
        return CategoricalDistribution(choices)
    if isinstance(choices.low, int) and isinstance(choices.high, int):
        return IntDistribution(choices.low, choices.high, log=True)
    return FloatDistribution(choices.low, choices.high, log=True)
