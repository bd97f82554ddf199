"""The one epoch loop: settings, progress, checks for divergence and early stopping."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from pydantic import ValidationError

from priora.data.paging import paged_max_abs
from priora.errors import InvalidInput, TrainingFailed
from priora.scoring.factor_model import FactorModel
from priora_trainer.algorithms import find
from priora_trainer.contract import Algorithm, Config, Diagnosis, Epoch, Run, WarmStart
from priora_trainer.dataset import Dataset
from priora_trainer.evaluation.held_out import HeldOut
from priora_trainer.evaluation.measure import Measure
from priora_trainer.evaluation.scorecard import HEADLINE, headline
from priora_trainer.execution.threads import start_workers
from priora_trainer.features.priors import with_priors
from priora_trainer.training.dislikes import with_dislikes
from priora_trainer.training.stopping import EarlyStopping

Overrides: TypeAlias = Mapping[str, Any]
CurvePoint: TypeAlias = dict[str, float]
"""One epoch of a learning curve: `epoch`, `seconds`, the algorithm's trace, and any held-out figure."""
OnEpoch: TypeAlias = Callable[[CurvePoint, int], None]
"""Called with each point and the most epochs there can be. It cancels the fit by raising."""


@dataclass(frozen=True, eq=False)
class Fit:
    """The outcome of one fit."""

    model: FactorModel
    config: Config  # after early stopping, with the number of epochs that gave `model`
    curve: list[CurvePoint]  # its `seconds` leave out the time spent on checks
    diagnosis: Diagnosis
    quality: Measure | None = None  # the headline figure, if anything was held out


def configure(algorithm: Algorithm[Any], settings: Overrides) -> Config:
    """Validate settings as the algorithm's config. Raises InvalidInput, naming the one at fault."""
    known = algorithm.config.model_fields
    if unknown := [key for key in settings if key not in known]:
        raise InvalidInput(f"{algorithm.name} has no setting {unknown[0]!r}; it has {', '.join(known)}")
    try:
        config: Config = algorithm.config.model_validate(settings)
    except ValidationError as error:
        raise InvalidInput.from_validation(f"settings of {algorithm.name}", error) from None
    return config


def candidate_configs(algorithm: Algorithm[Any], dataset: Dataset, settings: Overrides) -> list[Config]:
    """The distinct configs that suit the data and keep the user's settings, best guess first."""
    if not len(dataset) and algorithm.target == "rating":
        raise TrainingFailed(
            f"{algorithm.name} learns from ratings, and no interaction that it may train on has one; "
            "import ratings, or choose a ranking algorithm such as bpr"
        )
    if not len(dataset):
        raise TrainingFailed(
            "no interaction counts as a positive; check event weights, and the model's events and min_rating"
        )
    configs = [configure(algorithm, {**guess, **settings}) for guess in algorithm.adapt(dataset)]
    return [config for index, config in enumerate(configs) if config not in configs[:index]]


def fit(
    algorithm: Algorithm[Any] | str,
    dataset: Dataset,
    settings: Overrides | Config | None = None,
    *,
    threads: int | None = None,
    held_out: HeldOut | None = None,
    start: FactorModel | None = None,
    on_epoch: OnEpoch | None = None,
) -> Fit:
    """Run an algorithm's epochs. Settings not given adapt to the data. With `held_out` it may stop early."""
    algorithm = find(algorithm) if isinstance(algorithm, str) else algorithm
    given = settings or {}
    config = given if isinstance(given, Config) else candidate_configs(algorithm, dataset, given)[0]
    stopping = EarlyStopping(config.epochs)
    checks = stopping.checks if held_out is not None and algorithm.stops_early else {config.epochs}
    curve: list[CurvePoint] = []
    kept: Fit | None = None
    warm_start = WarmStart.of(start, dataset) if start else None
    with start_workers(threads) as workers, _numerical_failures(algorithm):
        epochs = algorithm.epochs(dataset, config, Run(workers, warm_start))
        for number, (epoch, seconds) in enumerate(_timed(epochs), 1):
            point = {"epoch": number, "seconds": seconds, **{k: float(v) for k, v in epoch.trace.items()}}
            curve.append(point)
            if not all(map(math.isfinite, point.values())):
                raise _diverged(algorithm, number)
            if number in checks:
                model, quality = with_dislikes(epoch.model(), dataset), None
                if not _is_finite(model):
                    raise _diverged(algorithm, number)
                if held_out is not None:
                    quality = headline(model, held_out, workers)
                    point[HEADLINE[held_out.target]] = quality.value
                if quality is None or stopping.update(number, quality):
                    so_far = config.model_copy(update={"epochs": number})
                    kept = Fit(model, so_far, curve, epoch.diagnose(), quality)
            if on_epoch:
                on_epoch(point, config.epochs)
            if stopping.should_stop:
                break
        assert kept is not None, f"{algorithm.name} yielded fewer than {config.epochs} epochs"
        return replace(kept, model=with_priors(kept.model, dataset))


def _timed(epochs: Iterator[Epoch]) -> Iterator[tuple[Epoch, float]]:
    """Each epoch, with the seconds spent inside the algorithm so far."""
    seconds, resumed = 0.0, time.perf_counter()
    for epoch in epochs:
        seconds += time.perf_counter() - resumed
        yield epoch, seconds
        resumed = time.perf_counter()


def _is_finite(model: FactorModel) -> bool:
    """Whether every score is finite, which finite factors alone do not ensure."""
    users, items = model.users.embeddings, model.items.embeddings
    pairs = [(users.factors, items.factors), (users.draws, items.draws)]
    return all(
        paged_max_abs(left) * paged_max_abs(right) * left.shape[-1] < float(np.finfo(np.float32).max)
        for left, right in pairs
        if left is not None and right is not None
    )


@contextmanager
def _numerical_failures(algorithm: Algorithm[Any]) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # the loop reports overflow itself, and in plainer words
            yield
    except (np.linalg.LinAlgError, ArithmeticError) as error:
        message = f"{algorithm.name} failed numerically ({error}); look for extreme values"
        raise TrainingFailed(message) from error


def _diverged(algorithm: Algorithm[Any], epoch: int) -> TrainingFailed:
    stepped = "learning_rate" in algorithm.config.model_fields
    advice = "lower learning_rate" if stepped else "look for extreme ratings or weights"
    return TrainingFailed(f"{algorithm.name} diverged by epoch {epoch}: its numbers are not finite; {advice}")
