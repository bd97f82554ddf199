"""What a user would make of the items that the caller names."""

import numpy as np

from priora.data.arrays import Ints
from priora.recommend.answers import Prediction, Predictions, Preference
from priora.recommend.lists import intervals
from priora.recommend.queries import PredictionQuery, PreferenceQuery
from priora.recommend.state.serving_model import Knowledge
from priora.recommend.state.user_states import Profile
from priora.scoring import prediction

_ITEMS_AT_ONCE = 1_000


def predict(knowledge: Knowledge, query: PredictionQuery) -> Predictions:
    profile, shelf = knowledge.people.profile(query.user_id), knowledge.shelf
    predictions: list[Prediction] = []
    for start in range(0, len(query.item_ids), _ITEMS_AT_ONCE):
        item_ids = query.item_ids[start : start + _ITEMS_AT_ONCE]
        found = [shelf.find(item_id) for item_id in item_ids]
        index = _or_unknown(found)
        scores = prediction.scores(profile.row, knowledge.item_rows(index))
        lower, upper = intervals(knowledge, profile, index, scores, query.level)
        predictions += [
            {
                "item_id": item_id,
                "title": shelf.title(found[at]),
                "score": float(scores[at]),
                "lower": lower[at],
                "upper": upper[at],
                "known": _is_known(knowledge, profile, found[at]),
                "available": shelf.is_available(found[at]),
            }
            for at, item_id in enumerate(item_ids)
        ]
    return {
        "user_id": query.user_id,
        "model_version": knowledge.version,
        "source": profile.source,
        "predictions": predictions,
    }


def compare(knowledge: Knowledge, query: PreferenceQuery) -> Preference:
    profile = knowledge.people.profile(query.user_id)
    found = [knowledge.shelf.find(item_id) for item_id in (query.item_a, query.item_b)]
    a, b = (knowledge.item_rows(_or_unknown([index])) for index in found)
    return {
        "user_id": query.user_id,
        "item_a": query.item_a,
        "item_b": query.item_b,
        "model_version": knowledge.version,
        "source": profile.source,
        "probability": float(prediction.preferences(knowledge.model, profile.row, a, b)[0]),
        "known": all(_is_known(knowledge, profile, index) for index in found),
    }


def _or_unknown(found: list[int | None]) -> Ints:
    return np.array([-1 if index is None else index for index in found], np.intp)


def _is_known(knowledge: Knowledge, profile: Profile, index: int | None) -> bool:
    return "popular" not in (profile.source, knowledge.space.source(index))
