"""A model's figures on a held-out set: the headline one, or all of them as JSON."""

from collections.abc import Mapping
from typing import TypeAlias

from priora.data.feedback import Target
from priora.scoring import prediction
from priora.scoring.factor_model import FactorModel
from priora_trainer.evaluation.calibration import Reliability, predict_ratings
from priora_trainer.evaluation.held_out import HeldOut, in_blocks
from priora_trainer.evaluation.measure import Measure
from priora_trainer.evaluation.metrics import rating_metrics
from priora_trainer.evaluation.ranking import Ranking
from priora_trainer.execution.threads import Workers, start_workers

HEADLINE: dict[Target, str] = {"ranking": "ndcg", "rating": "rmse"}
"""The metric by which epochs, settings and versions are chosen."""

Scorecard: TypeAlias = dict[str, dict[str, float]]
"""Each metric's `value` and, where it is a mean, the `lower` and `upper` ends of its 95% interval."""


def headline(model: FactorModel, held_out: HeldOut, workers: Workers | None = None) -> Measure:
    """The metric by which models are compared: NDCG@10 for a ranking, and RMSE for ratings."""
    users, items = held_out.embeddings(model, draws=False)
    if held_out.target == "ranking":
        return Ranking(held_out, users.factors, items.factors, workers=workers).metrics()["ndcg"]
    feedback, user_index = held_out.feedback, held_out.feedback.row_index
    predicted = in_blocks(prediction.scores, (users, user_index), (items, feedback.indices))
    return rating_metrics(predicted, feedback.values, user_index)["rmse"]


def scorecard(
    model: FactorModel, held_out: HeldOut, pairs: Reliability | None, k: int, threads: int | None
) -> Scorecard:
    """Every metric for the held-out set's target, and those of pairwise calibration if `pairs` is given."""
    feedback = held_out.feedback
    figures: dict[str, Measure | float] = {}
    if held_out.target == "rating":
        predicted, half_widths = predict_ratings(model, held_out)
        figures |= rating_metrics(predicted, feedback.values, feedback.row_index, half_widths)
    else:
        users, items = held_out.embeddings(model, draws=False)
        with start_workers(threads) as workers:
            ranking = Ranking(held_out, users.factors, items.factors, k, workers)
            figures |= {**ranking.metrics(), "auc": ranking.auc()}
        figures["catalogue_coverage"] = ranking.catalogue_coverage()
    if pairs is not None:
        figures |= pairs.figures
    return as_scorecard(figures)


def as_scorecard(figures: Mapping[str, Measure | float]) -> Scorecard:
    return {name: _figure(figure) for name, figure in figures.items()}


def _figure(figure: Measure | float) -> dict[str, float]:
    if not isinstance(figure, Measure):
        return {"value": figure}
    lower, upper = figure.interval()
    return {"value": figure.value, "lower": lower, "upper": upper}
