"""Model format 1, which docs/internals/model-format.md describes.

The quoted types and the keys are in users' files and never change. The classes that they are read into may.
"""

from priora.artifacts.artifact import Artifact
from priora.artifacts.schema import Array, Entry, OneOf, Record
from priora.model.calibration import Calibration
from priora.model.factor_model import FactorModel, Side
from priora.model.feedback import EventType, FeedbackRules
from priora.model.fold_in.gaussian import GaussianRule
from priora.model.fold_in.least_squares import LeastSquaresRule
from priora.model.fold_in.sampled import SampledRule
from priora.model.interactions import Events, History
from priora.model.prior import Prior
from priora.model.rows import Rows
from priora.model.vocabulary import Vocabulary

JSON, NPY = Entry(), Array()
IDS = Record("Vocabulary", Vocabulary, text=NPY, starts=NPY, hashes=NPY, hashed_rows=NPY)
ROWS = Record("Rows", Rows, factors=NPY, draws=NPY)
PRIOR = Record("Prior", Prior, base=ROWS, tags=IDS, weights=ROWS)
RULE = OneOf(
    Record(
        "GaussianRule", GaussianRule, columns=NPY, precisions=NPY, noises=NPY, normals=NPY, projections=NPY
    ),
    Record("LeastSquaresRule", LeastSquaresRule, gram=NPY, ridge=JSON, ridge_per_positive=JSON, scales=NPY),
    Record(
        "SampledRule", SampledRule, centre=NPY, mapping=NPY, learned=NPY, prior_weight=JSON, usual_value=JSON
    ),
)
SIDE = Record("Side", Side, ids=IDS, rows=ROWS, counts=NPY, prior=PRIOR, rule=RULE)
CALIBRATION = Record("Calibration", Calibration, temperature=JSON, knee=JSON, interval_scale=JSON)
MODEL = Record(
    "FactorModel", FactorModel, target=JSON, users=SIDE, items=SIDE, noise=JSON, calibration=CALIBRATION
)
EVENTS = Record(
    "Events",
    Events,
    user_index=NPY,
    item_index=NPY,
    event_index=NPY,
    rating=Array(allows_nan=True),
    timestamp=NPY,
    event_names=JSON,
)
HISTORY = Record("History", History, users=IDS, items=IDS, indptr=NPY, events=EVENTS)
TYPES = Entry(Record("EventType", EventType, weight=JSON, dislike=JSON, repeatable=JSON))
RULES = Record(
    "FeedbackRules",
    FeedbackRules,
    event_types=TYPES,
    train_on=JSON,
    min_rating=JSON,
    half_life_days=JSON,
    as_of=JSON,
)
ARTIFACT = Record(
    "Artifact",
    Artifact,
    algorithm=JSON,
    model=MODEL,
    history=HISTORY,
    rules=RULES,
    position=JSON,
    config=JSON,
    metrics=JSON,
)
