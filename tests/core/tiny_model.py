"""Small values of the model's types, built with no trainer."""

import numpy as np

from priora.artifacts.artifact import Artifact
from priora.clock import NO_TIME
from priora.data.feedback import EventType, FeedbackRules
from priora.data.interactions import Events, History, Snapshot, Tags
from priora.data.vocabulary import Vocabulary
from priora.scoring.embeddings import Embeddings
from priora.scoring.factor_model import FactorModel, Side
from priora.scoring.prior import Prior


def events_of(rows):
    """Each row is (user index, item index, event name, rating or None, time or None)."""
    names = sorted({row[2] for row in rows})
    return Events(
        np.array([row[0] for row in rows], np.int32),
        np.array([row[1] for row in rows], np.int32),
        np.array([names.index(row[2]) for row in rows], np.int32),
        np.array([row[3] for row in rows], np.float32),
        np.array([NO_TIME if row[4] is None else row[4] for row in rows], np.int64),
        names,
    )


def tiny_artifact(position=0, factor=1.0):
    def side(ids):
        rows = Embeddings(np.full((2, 3), factor, np.float32), np.ones((2, 4, 3), np.float16))
        prior = Prior(rows.take(slice(1)), Vocabulary.of(), rows.take(slice(0)))
        return Side(Vocabulary.of(ids), rows, np.ones(2, np.int64), prior, None)

    users, items = side(["u", "求人"]), side(["a", "b"])
    events = events_of([(1, 0, "", None, None), (0, 1, "type", 4, 7)])
    history = History.of(Snapshot(users.ids, items.ids, events, Tags.none(2), Tags.none(2)))
    rules = FeedbackRules({"type": EventType(weight=3)}, train_on=["type"])
    metrics = {"type": "../x", "file": [1, {"entries": None}]}
    return Artifact(
        "popularity", FactorModel("ranking", users, items), history, rules, position, metrics=metrics
    )
