"""From a snapshot to a finished model: rehearse, judge, and fit on everything. No database is involved."""

import math
import time
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from priora.artifacts.artifact import Artifact
from priora.data.interactions import History, Snapshot
from priora.scoring.calibration import Calibration
from priora.scoring.factor_model import FactorModel
from priora_trainer.contract import Config
from priora_trainer.dataset import Dataset
from priora_trainer.evaluation.baseline import BASELINE
from priora_trainer.training import gate
from priora_trainer.training.fitting import Overrides, Point, fit
from priora_trainer.training.paging import page_out
from priora_trainer.training.spec import TrainingSpec
from priora_trainer.training.validation import OnProgress, rehearse, silently, validation_split

_MOST_POINTS = 500


@dataclass(frozen=True, eq=False)
class Trained:
    recipe: TrainingSpec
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
class _Plan:
    """How to make the final fit. A rehearsal adds what it has learned, and its matrices can then be freed."""

    settings: Overrides
    start: FactorModel | None = None
    calibration: Calibration = field(default_factory=Calibration)
    evaluation: dict[str, Any] | None = None
    curve: list[Point] | None = None
    warnings: tuple[str, ...] = ()
    findings: tuple[gate.Finding, ...] = ()


def train(
    snapshot: Snapshot,
    recipe: TrainingSpec,
    *,
    evaluate: bool = True,
    live: Artifact | None = None,
    threads: int | None = None,
    on_progress: OnProgress = silently,
) -> Trained:
    """`live` is the model that this one has to be fit to replace."""
    started, algorithm = time.perf_counter(), recipe.algorithm
    plan = _warm_plan(recipe, live) if recipe.warm_start and live else _Plan(recipe.settings)
    if evaluate:
        plan = _rehearse(plan, snapshot, recipe, live, threads, on_progress)
    dataset = Dataset.of(snapshot, recipe.rules, algorithm.target)
    page_out(snapshot.events)
    on_epoch = partial(on_progress, "fitting")
    final = fit(algorithm, dataset, plan.settings, threads=threads, start=plan.start, on_epoch=on_epoch)

    if not evaluate:
        findings = [gate.Finding(True, "it is sound, and it was not evaluated")]
    elif live is None:
        findings = [gate.Finding(True, "it is sound, and there is no live model to compare it with")]
    else:
        findings = [*gate.judge_size(live, snapshot, len(dataset), algorithm.target), *plan.findings]
    values = dataset.by_user.values
    if algorithm.target == "rating" and values.min() == values.max():
        warning = "All the ratings are equal, so its order means nothing; for clicks, use --algorithm bpr."
        plan = replace(plan, warnings=(warning, *plan.warnings))
    curve = plan.curve or final.curve
    metrics = {
        "data": {
            "interactions": len(snapshot.events),
            "users": len(dataset.users),
            "items": len(dataset.items),
        },
        "settings": dict(recipe.settings),
        "warm_start": plan.start is not None,
        "cold_epochs": live.metrics["cold_epochs"] if live and plan.start else final.config.epochs,
        "evaluation": plan.evaluation,
        "curve": curve[::-1][:: math.ceil(len(curve) / _MOST_POINTS)][::-1],
        "diagnostics": {name: float(x) for name, x in final.diagnosis.figures.items() if math.isfinite(x)},
        "warnings": [*plan.warnings, *final.diagnosis.warnings],
        "seconds": time.perf_counter() - started,
    }
    return Trained(
        recipe, replace(final.model, calibration=plan.calibration), final.config, metrics, findings
    )


def _warm_plan(recipe: TrainingSpec, live: Artifact) -> _Plan:
    """The live model's settings and calibration, for a share of the epochs that it took from nothing."""
    name, share = recipe.algorithm.name, recipe.algorithm.warm_share
    if share is None or not recipe.made(live):
        why = (
            f"{name} cannot use one"
            if share is None
            else "the live version has another algorithm or settings"
        )
        return _Plan(recipe.settings, warnings=(f"This was no warm start: {why}.",))
    epochs = math.ceil(share * live.metrics["cold_epochs"])
    return _Plan({**live.config, **recipe.settings, "epochs": epochs}, live.model, live.model.calibration)


def _rehearse(
    plan: _Plan,
    snapshot: Snapshot,
    recipe: TrainingSpec,
    live: Artifact | None,
    threads: int | None,
    on_progress: OnProgress,
) -> _Plan:
    target, unseen = recipe.algorithm.target, gate.unseen_by(live, snapshot)
    split = validation_split(snapshot, recipe.rules, target, favoured=unseen)
    if plan.start and unseen is not None:  # what the start has learned cannot be hidden again
        split = replace(split, hidden=split.hidden & unseen)
    rehearsal = rehearse(recipe.algorithm, split, plan.settings, threads, on_progress, plan.start)
    plan = replace(plan, findings=tuple(gate.judge_quality(live, rehearsal, recipe)) if live else ())
    if rehearsal is None:
        warning = "There is too little data to hold any out, so the model was not evaluated or calibrated."
        return plan if plan.start else replace(plan, warnings=(*plan.warnings, warning))
    if gate.is_clearly_behind(rehearsal.lead, target):
        warning = (
            f"The {BASELINE[target]} baseline did clearly better; `priora evaluate` compares algorithms."
        )
        plan = replace(plan, warnings=(*plan.warnings, warning))
    if not plan.start:  # a warm start holds out too little to improve on what the live model found
        plan = replace(
            plan, settings=rehearsal.fit.config.model_dump(), calibration=rehearsal.fit.model.calibration
        )
    return replace(plan, evaluation=rehearsal.report(threads), curve=rehearsal.fit.curve)
