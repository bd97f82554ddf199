"""Making probabilities and intervals come true as often as they say, and measuring whether they do."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from priora.data.arrays import Floats, Ints
from priora.scoring import prediction
from priora.scoring.calibration import Calibration
from priora.scoring.factor_model import FactorModel
from priora_trainer.evaluation.held_out import HeldOut, in_blocks
from priora_trainer.evaluation.measure import Measure

MIN_PAIRS = 100
"""With fewer, probabilities are neither calibrated nor measured."""

_PAIRS = 50_000
_MAX_PAIRS_PER_CELL = 10
_BINS = 10


@dataclass(frozen=True)
class Reliability:
    """How the probabilities that a model gave to held-out pairs turned out."""

    log_loss: Measure
    calibration_error: float  # the mean gap between a bin's predicted and observed share
    bins: list[dict[str, float]]  # predicted, observed and count

    @property
    def figures(self) -> dict[str, Measure | float]:
        return {"log_loss": self.log_loss, "calibration_error": self.calibration_error}


def calibrated(model: FactorModel, held_out: HeldOut) -> FactorModel:
    """The model with its calibration fitted. A correction that has too little evidence is left out."""
    model = replace(model, calibration=Calibration())
    _, margins = _margins(model, held_out)
    corrections = fit_curve(margins, len(held_out)) if margins.any() else {}
    predicted, half_widths = predict_ratings(model, held_out)
    if half_widths is not None and half_widths.all():
        misses = np.abs(predicted - held_out.feedback.values) / half_widths
        corrections["interval_scale"] = float(np.quantile(misses, prediction.DEFAULT_LEVEL))
    return replace(model, calibration=Calibration(**corrections))


def reliability(model: FactorModel, held_out: HeldOut) -> Reliability | None:
    """Measure the model's pairwise probabilities on held-out pairs. None if there are too few pairs."""
    users, margins = _margins(model, held_out)
    if not len(margins):
        return None
    return reliability_of(model.calibration.log_odds(margins), users)


def reliability_of(log_odds: Floats, users: Ints) -> Reliability:
    """Measure the log odds that were given to the preferred item of each pair, one user for each."""
    # Each pair is asked both ways round, as a caller might.
    predicted, observed = expit(np.append(log_odds, -log_odds)), np.repeat([1.0, 0.0], len(log_odds))
    bin_of = np.minimum(predicted * _BINS, _BINS - 1).astype(int)
    columns = (np.bincount(bin_of, weights).tolist() for weights in (predicted, observed, None))
    sums = zip(*columns, strict=True)
    bins = [{"predicted": p / count, "observed": o / count, "count": count} for p, o, count in sums if count]
    error = np.abs(np.bincount(bin_of, predicted - observed)).sum() / len(predicted)
    return Reliability(Measure.by_user(np.logaddexp(0, -log_odds), users), float(error), bins)


def predict_ratings(model: FactorModel, held_out: HeldOut) -> tuple[Floats, Floats | None]:
    """The score of each held-out cell, and the half-width of its interval if the model gives one."""
    users, items = held_out.embeddings(model)
    cells = (users, held_out.feedback.row_index), (items, held_out.feedback.indices)
    has_intervals = users.draws is not None and model.noise is not None
    half_widths = in_blocks(partial(prediction.half_widths, model), *cells) if has_intervals else None
    return in_blocks(prediction.scores, *cells), half_widths


def _sample_pairs(held_out: HeldOut) -> tuple[Ints, Ints, Ints]:
    """Users, an item that each preferred, and the other item: one rated lower, or one that they never had."""
    feedback, rng = held_out.feedback, np.random.default_rng(0)
    cells = np.arange(len(held_out)).repeat(min(_MAX_PAIRS_PER_CELL, 1 + _PAIRS // len(held_out)))
    users = feedback.row_index[cells]
    if held_out.target == "rating":
        other_cells = feedback.indptr[users] + rng.integers(feedback.counts[users])
        keep, other = feedback.values[cells] > feedback.values[other_cells], feedback.indices[other_cells]
    else:
        other = rng.integers(feedback.columns, size=len(cells))
        keep = (feedback.to_scipy() + held_out.seen.to_scipy())[users, other].A1 == 0
    return users[keep], feedback.indices[cells][keep], other[keep]


def _margins(model: FactorModel, held_out: HeldOut) -> tuple[Ints, Floats]:
    """The user of each pair and the margin for the item that they preferred; none if pairs are too few."""
    user_index, preferred, other = _sample_pairs(held_out)
    if len(user_index) < MIN_PAIRS:
        return user_index[:0], np.empty(0)
    users, items = held_out.embeddings(model)
    columns = (users, user_index), (items, preferred), (items, other)
    return user_index, in_blocks(partial(prediction.preference_margins, model), *columns)


def fit_curve(margins: Floats, cases: int) -> dict[str, float]:
    """The temperature and knee of least log loss."""
    typical = float(np.median(np.abs(margins[margins != 0])))
    # Laplace's rule of succession, so that a model which got every pair right still admits some doubt.
    smoothing = 1 / (cases + 2)

    def curve(logs: Floats) -> dict[str, float]:
        typical_log_odds, relative_knee = np.exp(logs).tolist()
        knee = relative_knee * typical
        return {"temperature": knee * float(np.arcsinh(1 / relative_knee)) / typical_log_odds, "knee": knee}

    def log_loss(logs: Floats) -> float:
        log_odds = Calibration(**curve(logs)).log_odds(margins)
        return float(np.mean(np.logaddexp(0, -log_odds) + smoothing * log_odds))

    return curve(minimize(log_loss, [0.0, 0.0], method="L-BFGS-B", bounds=[(-7, 3), (-14, 5)]).x)
