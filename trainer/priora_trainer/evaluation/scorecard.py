"""Every metric of one model on one held-out set, as JSON."""

from typing import TypeAlias

from priora.scoring.factor_model import FactorModel
from priora_trainer.evaluation.calibration import Reliability, predict_ratings
from priora_trainer.evaluation.held_out import HeldOut
from priora_trainer.evaluation.measure import Measure
from priora_trainer.evaluation.metrics import DEFAULT_K, ranking_metrics, rating_metrics
from priora_trainer.execution.threads import start_workers

Scorecard: TypeAlias = dict[str, dict[str, float]]
"""Each metric's `value` and, where it is a mean, the `lower` and `upper` ends of its 95% interval."""


def scorecard(
    model: FactorModel,
    held_out: HeldOut,
    pairs: Reliability | None = None,
    k: int = DEFAULT_K,
    threads: int | None = None,
) -> Scorecard:
    hidden = held_out.hidden
    figures: dict[str, Measure | float] = {}
    if held_out.target == "rating":
        predicted, half_widths = predict_ratings(model, held_out)
        figures |= rating_metrics(predicted, hidden.values, hidden.row_index, half_widths)
    else:
        users, items = (rows.factors for rows in held_out.rows(model, draws=False))
        with start_workers(threads) as workers:
            ranked = ranking_metrics(users, items, hidden, held_out.seen, k, auc=True, workers=workers)
        figures |= {**ranked.measures, "catalogue_coverage": ranked.catalogue_coverage}
    if pairs is not None:
        figures |= {"log_loss": pairs.log_loss, "calibration_error": pairs.calibration_error}
    return {name: _figure(figure) for name, figure in figures.items()}


def _figure(figure: Measure | float) -> dict[str, float]:
    if not isinstance(figure, Measure):
        return {"value": figure}
    lower, upper = figure.interval()
    return {"value": figure.value, "lower": lower, "upper": upper}
