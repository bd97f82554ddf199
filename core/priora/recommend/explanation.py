"""Why an item is where it is in a user's list, or why it is not there."""

import math

import numpy as np

from priora.recommend import strategies
from priora.recommend.answers import Explanation, Influence
from priora.recommend.eligibility import Exclusions
from priora.recommend.queries import ExplanationQuery
from priora.recommend.state.histories import joined
from priora.recommend.state.serving_model import Knowledge
from priora.scoring.top_k import INELIGIBLE

_SHOWN = 5
# Each costs a fold-in, so in a long history only those most related to the item are tried.
_TRIED = 40


def explain(knowledge: Knowledge, query: ExplanationQuery) -> Explanation:
    shelf, profile = knowledge.shelf, knowledge.people.profile(query.user_id)
    exclusions, index = Exclusions(shelf, query), shelf.find(query.item_id)
    rule, score, rank, history = exclusions.rule_against(query.item_id), None, None, []
    if index is not None and rule not in ("unknown", "deleted"):
        scores = knowledge.scores(profile, exclusions.size)
        score = float(scores[index])
        if rule is None and index in profile.barred(query.include_seen):
            rule = "disliked" if index in profile.disliked else "seen"
        if rule is None:
            exclusions.apply(scores, profile.barred(query.include_seen))
            ahead = int((scores > score).sum())
            scores[scores != score] = INELIGIBLE
            tied = strategies.best(shelf, scores, int((scores == score).sum()))
            rank = ahead + int((tied == index).argmax()) + 1
            history = _influences(knowledge, query.user_id, index)
    return {
        "user_id": query.user_id,
        "item_id": query.item_id,
        "model_version": knowledge.version,
        "source": profile.source,
        "title": shelf.title(index),
        "score": score,
        "rank": rank,
        "removed_by": rule,
        "history": history,
    }


def _influences(knowledge: Knowledge, user_id: str, index: int) -> list[Influence]:
    """Fold the user in without each past item in turn, and see how far the score falls."""
    people, space = knowledge.people, knowledge.space
    events = joined(knowledge.histories.of(user_id))
    feedback = people.telling(knowledge.histories.feedback(events))
    items, values = feedback.item_index, feedback.values
    if knowledge.model.users.rule is None or not len(items):
        return []
    vector = space.rows(np.array([index])).factors[0]

    def score_without(left_out: list[int]) -> float:
        place = people.place(user_id, np.delete(items, left_out), np.delete(values, left_out))
        return float(place.factors[0] @ vector)

    promise = space.directions(items) @ space.directions(np.array([index]))[0]
    if knowledge.model.target == "rating":
        promise *= values - space.rows(items).factors @ people.profile(None).row.factors[0]
    whole = score_without([])
    effects = [(whole - score_without([at]), at) for at in (-promise).argsort()[:_TRIED].tolist()]
    influences: list[Influence] = []
    for effect, at in sorted(effects, reverse=True)[:_SHOWN]:
        item, event = int(items[at]), feedback.latest_event[at]
        rating = float(str(events.rating[event]))  # 4.1, where a plain conversion would give 4.0999999
        influences.append(
            {
                "item_id": knowledge.shelf.item_id(item),
                "title": knowledge.shelf.title(item),
                "event": events.event_names[events.event_index[event]] or None,
                "rating": None if math.isnan(rating) else rating,
                "effect": effect,
            }
        )
    return influences
