"""Why an item is where it is in a user's list, or why it is not there."""

import math

import numpy as np

from priora.recommend.answers import Explanation, Influence
from priora.recommend.eligibility import Eligibility
from priora.recommend.queries import ExplanationQuery
from priora.recommend.state.serving_model import ServingModel

_SHOWN = 5
# Each costs a fold-in, so in a long history only those most related to the item are tried.
_TRIED = 40


def explain(model: ServingModel, query: ExplanationQuery) -> Explanation:
    catalogue, user = model.catalogue, model.users.get(query.user_id)
    eligibility, index = Eligibility(catalogue, query), catalogue.find(query.item_id)
    rule, score, rank, history = eligibility.rule_against(query.item_id), None, None, []
    if index is not None and rule not in ("unknown", "deleted"):
        scores = model.scores(user, eligibility.size)
        score = float(scores[index])
        if rule is None and index in user.excluded(query.include_seen):
            rule = "disliked" if index in user.disliked else "seen"
        if rule is None:
            eligibility.mask(scores, user.excluded(query.include_seen))
            ahead = int((scores > score).sum())
            tied = catalogue.tie_breakers((scores == score).nonzero()[0])
            rank = ahead + int((tied < catalogue.tie_breakers(np.array([index]))).sum()) + 1
            history = _influences(model, query.user_id, index)
    return {
        "user_id": query.user_id,
        "item_id": query.item_id,
        "model_version": model.version,
        "source": user.source,
        "title": catalogue.title(index),
        "score": score,
        "rank": rank,
        "removed_by": rule,
        "history": history,
    }


def _influences(model: ServingModel, user_id: str, index: int) -> list[Influence]:
    """Fold the user in without each past item in turn, and see how far the score falls."""
    users, factors, events = model.users, model.items, model.histories.of(user_id).events
    feedback = users.feedback(events)
    items, values = feedback.item_index, feedback.values
    if model.factor_model.users.rule is None or not len(items):
        return []
    vector = factors.embeddings(np.array([index])).factors[0]

    def score_without(left_out: list[int]) -> float:
        user = users.fold_in(user_id, np.delete(items, left_out), np.delete(values, left_out))
        return float(user.factors[0] @ vector)

    relevance = factors.directions(items) @ factors.directions(np.array([index]))[0]
    if model.factor_model.target == "rating":
        relevance *= values - factors.embeddings(items).factors @ users.get(None).embedding.factors[0]
    whole = score_without([])
    effects = [(whole - score_without([at]), at) for at in (-relevance).argsort()[:_TRIED].tolist()]
    influences: list[Influence] = []
    for effect, at in sorted(effects, reverse=True)[:_SHOWN]:
        item, event = int(items[at]), feedback.latest_event[at]
        rating = float(str(events.rating[event]))  # 4.1, where a plain conversion would give 4.0999999
        influences.append(
            {
                "item_id": model.catalogue.item_id(item),
                "title": model.catalogue.title(item),
                "event": events.event_names[events.event_index[event]] or None,
                "rating": None if math.isnan(rating) else rating,
                "effect": effect,
            }
        )
    return influences
