"""Model format 1, which docs/internals/model-format.md describes.

The quoted types and the keys are in users' files and never change. The classes that they are read into may.
"""

from priora.artifacts.artifact import Artifact
from priora.artifacts.schema import Array, Entry, OneOf, Record
from priora.data.feedback import EventType, FeedbackRules
from priora.data.interactions import Events, History
from priora.data.vocabulary import Vocabulary
from priora.scoring.calibration import Calibration
from priora.scoring.embeddings import Embeddings
from priora.scoring.factor_model import FactorModel, Side
from priora.scoring.fold_in.gaussian import GaussianRule
from priora.scoring.fold_in.least_squares import LeastSquaresRule
from priora.scoring.fold_in.sampled import SampledRule
from priora.scoring.prior import Prior

JSON, NPY = Entry(), Array()
IDS = Record("Vocabulary", Vocabulary, text=NPY, starts=NPY, hashes=NPY, hashed_rows=NPY)
ROWS = Record("Rows", Embeddings, factors=NPY, draws=NPY)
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
SIDE = Record("Side", Side, {"rows": "embeddings"}, ids=IDS, rows=ROWS, counts=NPY, prior=PRIOR, rule=RULE)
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
