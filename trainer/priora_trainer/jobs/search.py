"""A deployment's search: kept in its database after every trial, and adopted by later training runs."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

from priora.data.interactions import Snapshot
from priora.errors import InvalidInput, TrainingFailed
from priora.store import key_values, leases
from priora.store.database import Store
from priora.store.models import registry
from priora_trainer.evaluation.scorecard import HEADLINE
from priora_trainer.training.spec import TrainingSpec
from priora_trainer.training.validation import OnProgress, silently, validation_split
from priora_trainer.tuning.search import Search, Trial

# Trials compare only on the same data, so a search resumes on the data it began with, until that is stale.
_GROWTH_BEFORE_STALE = 1.1


@dataclass(frozen=True)
class Budget:
    """Whichever runs out first. Trials of a search that is resumed do not count."""

    trials: int | None
    seconds: float | None


def tune(
    store: Store,
    model: str,
    snapshot: Snapshot,
    recipes: Sequence[TrainingSpec],
    budget: Budget,
    *,
    restart: bool = False,
    threads: int | None = None,
    on_trial: Callable[[int, Trial], None] = lambda number, trial: None,
    on_progress: OnProgress = silently,
) -> dict[str, Any]:
    """The settings in the recipes stay fixed. The model remembers the best trial's algorithm and settings."""
    target, rules, note = recipes[0].algorithm.target, recipes[0].rules, f"tuning/{model}"
    if any(recipe.algorithm.target != target for recipe in recipes):
        raise InvalidInput(
            "rating and ranking algorithms answer different questions; tune one kind at a time"
        )
    question = _question(recipes)
    with leases.hold(store, f"tuner of {model}"):
        stored = None if restart else key_values.get(store, note)
        begun_with = _as_it_was(snapshot, stored) if stored and stored["question"] == question else None
        earlier = [Trial(**trial) for trial in stored["trials"]] if stored and begun_with else []
        if stored and begun_with:
            snapshot, rules = begun_with, replace(rules, as_of=stored["as_of"])
        data = {"position": snapshot.position, "interactions": len(snapshot.events), "as_of": rules.as_of}
        search = Search(validation_split(snapshot, rules, target), recipes, earlier)
        for trial in islice(search.run(budget.seconds, threads, on_progress), budget.trials):
            key_values.put(
                store, note, {"question": question, **data, "trials": list(map(asdict, search.trials))}
            )
            on_trial(len(search.trials), trial)
        if (best := search.best) is None:
            raise TrainingFailed("no trial gave a usable model; `priora train` will name the cause")
        settings = {**best.settings, **search.recipes[best.algorithm].settings}
        registry.remember(store, model, best.algorithm, settings)
    return {
        "model": model,
        "headline": HEADLINE[target],
        "algorithm": best.algorithm,
        "settings": settings,
        "value": best.value,
        "defaults": {trial.algorithm: trial.value for trial in search.trials if not trial.settings},
        "resumed_trials": len(earlier),
        "trials": [{k: v for k, v in asdict(trial).items() if k != "checks"} for trial in search.trials],
    }


def _question(recipes: Sequence[TrainingSpec]) -> str:
    """All that has to be the same, besides the data, for old trials to count."""
    searched = {recipe.algorithm.name: [recipe.settings, recipe.algorithm.search] for recipe in recipes}
    return json.dumps([searched, replace(recipes[0].rules, as_of=0)], sort_keys=True, default=asdict)


def _as_it_was(snapshot: Snapshot, stored: dict[str, Any]) -> Snapshot | None:
    """None if much has been added since the search began, or anything deleted."""
    assert snapshot.arrival is not None
    old = snapshot.arrival <= stored["position"]
    if old.sum() != stored["interactions"] or len(old) > _GROWTH_BEFORE_STALE * stored["interactions"]:
        return None
    events = snapshot.events if old.all() else snapshot.events.take(old)
    return replace(snapshot, events=events, position=stored["position"], arrival=None)
