"""Model format 2: format 1 with a ranker or a rating scale. docs/internals/model-format.md describes it.

The quoted types and the keys are in users' files and never change. The classes that they are read into may.
"""

from priora.artifacts.artifact import Artifact
from priora.artifacts.format_1 import CALIBRATION, HISTORY, JSON, MODEL, NPY, TYPES
from priora.artifacts.schema import Record
from priora.data.feedback import FeedbackRules
from priora.scoring.ranker import Network, Ranker, SavedNeighbours

NETWORK = Record(
    "Network",
    Network,
    features=JSON,
    lows=NPY,
    highs=NPY,
    means=NPY,
    linear=NPY,
    hidden=NPY,
    biases=NPY,
    output=NPY,
)
NEIGHBOURS = Record("Neighbours", SavedNeighbours, indptr=NPY, items=NPY, weights=NPY, totals=NPY)
RANKER = Record(
    "Ranker",
    Ranker,
    network=NETWORK,
    neighbours=NEIGHBOURS,
    event_types=JSON,
    calibration=CALIBRATION,
    shortlist=JSON,
)
RULES = Record(
    "FeedbackRules",
    FeedbackRules,
    event_types=TYPES,
    train_on=JSON,
    min_rating=JSON,
    half_life_days=JSON,
    as_of=JSON,
    rating_scale=JSON,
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
    ranker=RANKER,
)
