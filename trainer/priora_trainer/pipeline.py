"""From a snapshot to a finished model: rehearse, judge, and fit on everything. No database is involved."""

import math
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from priora.model.artifact import Artifact
from priora.model.calibration import Calibration
from priora.model.factor_model import FactorModel
from priora.model.interactions import History, Snapshot
from priora_trainer import gate
from priora_trainer.algorithms.algorithm import Config
from priora_trainer.dataset import Dataset
from priora_trainer.evaluation.baseline import BASELINE
from priora_trainer.fitting import Point, fit
from priora_trainer.recipe import Recipe
from priora_trainer.rehearsal import OnProgress, rehearse, silently, validation_split

_MOST_POINTS = 500


@dataclass(frozen=True, eq=False)
class Trained:
    recipe: Recipe
    model: FactorModel
    config: Config
    metrics: dict[str, Any]  # docs/training.md lists them
    findings: list[gate.Finding]

    @property
    def passed(self) -> bool:
        return all(finding.passed for finding in self.findings)

    @property
    def reasons(self) -> list[str]:
        """Why it passed, or why not, in sentences."""
        return [f"{f.reason[0].upper()}{f.reason[1:]}." for f in self.findings if f.passed == self.passed]

    def artifact(self, snapshot: Snapshot) -> Artifact:
        return Artifact(
            algorithm=self.recipe.algorithm.name,
            model=self.model,
            history=History.of(snapshot),
            rules=self.recipe.rules,
            position=snapshot.position,
            config=self.config.model_dump(mode="json"),
            metrics=self.metrics,
        )


@dataclass(frozen=True)
class _Lessons:
    """What the final fit keeps of a rehearsal, whose matrices and model can then be freed."""

    config: Config | None = None
    calibration: Calibration | None = None
    evaluation: dict[str, Any] | None = None
    curve: list[Point] | None = None
    warnings: tuple[str, ...] = ()
    findings: tuple[gate.Finding, ...] = ()


def train(
    snapshot: Snapshot,
    recipe: Recipe,
    *,
    evaluate: bool = True,
    live: Artifact | None = None,
    threads: int | None = None,
    on_progress: OnProgress = silently,
) -> Trained:
    """`live` is the model that this one has to be fit to replace."""
    started, algorithm = time.perf_counter(), recipe.algorithm
    lessons = _rehearse(snapshot, recipe, live, threads, on_progress) if evaluate else _Lessons()
    dataset = Dataset.of(snapshot, recipe.rules, algorithm.target)
    on_epoch = partial(on_progress, "fitting")
    final = fit(algorithm, dataset, lessons.config or recipe.settings, threads=threads, on_epoch=on_epoch)

    if not evaluate:
        findings = [gate.Finding(True, "it is sound, and it was not evaluated")]
    elif live is None:
        findings = [gate.Finding(True, "it is sound, and there is no live model to compare it with")]
    else:
        findings = [*gate.judge_size(live, snapshot, len(dataset), algorithm.target), *lessons.findings]
    curve = lessons.curve or final.curve
    metrics = {
        "data": {
            "interactions": len(snapshot.events),
            "users": len(dataset.users),
            "items": len(dataset.items),
        },
        "settings": dict(recipe.settings),
        "evaluation": lessons.evaluation,
        "curve": curve[::-1][:: math.ceil(len(curve) / _MOST_POINTS)][::-1],
        "diagnostics": {name: float(x) for name, x in final.diagnosis.figures.items() if math.isfinite(x)},
        "warnings": [*lessons.warnings, *final.diagnosis.warnings],
        "seconds": time.perf_counter() - started,
    }
    model = replace(final.model, calibration=lessons.calibration or final.model.calibration)
    return Trained(recipe, model, final.config, metrics, findings)


def _rehearse(
    snapshot: Snapshot, recipe: Recipe, live: Artifact | None, threads: int | None, on_progress: OnProgress
) -> _Lessons:
    target = recipe.algorithm.target
    split = validation_split(snapshot, recipe.rules, target, favoured=gate.unseen_by(live, snapshot))
    rehearsal = rehearse(recipe.algorithm, split, recipe.settings, threads, on_progress)
    findings = tuple(gate.judge_quality(live, rehearsal, recipe)) if live else ()
    if rehearsal is None:
        warning = "There is too little data to hold any out, so the model was not evaluated or calibrated."
        return _Lessons(warnings=(warning,), findings=findings)
    behind = f"The {BASELINE[target]} baseline did clearly better; `priora evaluate` compares algorithms."
    return _Lessons(
        rehearsal.fit.config,
        rehearsal.fit.model.calibration,
        rehearsal.report(threads),
        rehearsal.fit.curve,
        (behind,) if gate.is_clearly_behind(rehearsal.lead, target) else (),
        findings,
    )
