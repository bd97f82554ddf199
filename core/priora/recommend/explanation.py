"""Why an item is where it is in a user's list, or why it is not there."""

import math
from collections.abc import Iterable
from typing import get_args

import numpy as np

from priora.data.arrays import Floats, Ints
from priora.data.interactions import Events
from priora.recommend.answers import Explanation, Influence, SignalEffect
from priora.recommend.eligibility import Eligibility
from priora.recommend.queries import ExplanationQuery, ListOptions
from priora.recommend.ranking import RankedUser, is_ranked
from priora.recommend.state.serving_model import ServingModel
from priora.recommend.state.user_states import UserState
from priora.scoring.signals.features import Signal, rows_of
from priora.scoring.top_k import INELIGIBLE

_SHOWN = 5
# Each costs a fold-in or a profile, so in a long history only the most promising are tried.
_TRIED = 40


def explain(model: ServingModel, query: ExplanationQuery) -> Explanation:
    catalogue, user = model.catalogue, model.users.get(query.user_id)
    eligibility, index = Eligibility(catalogue, query), catalogue.find(query.item_id)
    rule, score, rank, history, signals = eligibility.rule_against(query.item_id), None, None, [], []
    ranked = RankedUser(model, query.user_id, eligibility.size) if is_ranked(model, query.strategy) else None
    if index is not None and rule not in ("unknown", "deleted"):
        scores, item = model.scores(user, eligibility.size), np.array([index])
        is_rankers = ranked and model.factor_model.target == "ranking"
        score = float(ranked.scores(item)[0] if ranked and is_rankers else scores[index])
        if rule is None and index in user.excluded(query.include_seen):
            rule = "disliked" if index in user.disliked else "seen"
        if rule is None:
            items = (eligibility.mask(scores, user.excluded(query.include_seen)) != INELIGIBLE).nonzero()[0]
            if ranked:
                rank = _rank_by_ranker(model, ranked, user, eligibility, query, index)
                rank = rank or _rank(model, items, ranked.scores(items), index)
                history, signals = _influences_on_ranker(model, ranked, item), _signals(model, ranked, item)
            else:
                rank = _rank(model, items, scores[items], index)
                history = _influences(model, query.user_id, item)
    return {
        "user_id": query.user_id,
        "item_id": query.item_id,
        "model_version": model.version,
        "source": user.source,
        "ranked": ranked is not None,
        "title": catalogue.title(index),
        "score": score,
        "rank": rank,
        "removed_by": rule,
        "history": history,
        "signals": signals,
    }


def _rank(model: ServingModel, items: Ints, scores: Floats, index: int) -> int:
    """The place of one of these ascending items."""
    score, keys = scores[items.searchsorted(index)], model.catalogue.tie_breakers
    return int((scores > score).sum() + (keys(items[scores == score]) < keys(np.array([index]))).sum()) + 1


def _rank_by_ranker(
    model: ServingModel,
    ranked: RankedUser,
    user: UserState,
    eligibility: Eligibility,
    query: ExplanationQuery,
    index: int,
) -> int | None:
    """The item's place on a first page, which is chosen from candidates. None if it is not there."""
    options = ListOptions(include_seen=query.include_seen)
    items, scores = ranked.candidates(user, eligibility, options)
    page = items[model.catalogue.top_items(items, scores, options.k)].tolist()
    return page.index(index) + 1 if index in page else None


def _signals(model: ServingModel, ranked: RankedUser, item: Ints) -> list[SignalEffect]:
    """Set each signal's features to their means in turn, and see how far the score falls."""
    names, scorer = get_args(Signal), model.signals.scorer
    features = ranked.features(item).repeat(len(names) + 1, axis=1)
    for column, name in enumerate(names):
        features[rows_of(name), column] = scorer.means[rows_of(name)]
    scores = scorer(features)
    effects = sorted(zip((scores[-1] - scores[:-1]).tolist(), names, strict=True), reverse=True)
    return [{"signal": name, "effect": effect} for effect, name in effects if effect]


def _influences(model: ServingModel, user_id: str, item: Ints) -> list[Influence]:
    """Fold the user in without each past item in turn, and see how far the score falls."""
    users, factors, events = model.users, model.items, model.histories.of(user_id).events
    feedback = users.feedback(events)
    items, values = feedback.item_index, feedback.values
    if model.factor_model.users.rule is None or not len(items):
        return []
    vector = factors.embeddings(item).factors[0]

    def score_without(left_out: list[int]) -> float:
        user = users.fold_in(user_id, np.delete(items, left_out), np.delete(values, left_out))
        return float(user.factors[0] @ vector)

    relevance = factors.directions(items) @ factors.directions(item)[0]
    if model.factor_model.target == "rating":
        relevance *= values - factors.embeddings(items).factors @ users.get(None).embedding.factors[0]
    whole, tried = score_without([]), (-relevance).argsort()[:_TRIED].tolist()
    return _strongest(
        model, events, ((whole - score_without([at]), feedback.latest_event[at]) for at in tried)
    )


def _influences_on_ranker(model: ServingModel, ranked: RankedUser, item: Ints) -> list[Influence]:
    """Score the item without each past item in turn: the latest, and those most like it."""
    events = ranked.events
    feedback = model.rules.feedback(events, "ranking")
    items, rows = feedback.item_index, feedback.latest_event
    relevance = model.items.directions(items) @ model.items.directions(item)[0] + (items == item)
    tried = np.union1d(events.timestamp[rows].argsort()[-_TRIED // 2 :], relevance.argsort()[-_TRIED // 2 :])
    profiles = [ranked.profile_from(events.take(events.item_index != items[at])) for at in tried]
    scores = model.signals.scorer(np.hstack([ranked.features(item, p) for p in (ranked.profile, *profiles)]))
    return _strongest(model, events, zip((scores[0] - scores[1:]).tolist(), rows[tried], strict=True))


def _strongest(model: ServingModel, events: Events, effects: Iterable[tuple[float, int]]) -> list[Influence]:
    """The greatest effects, each given with the row of an event."""
    influences: list[Influence] = []
    for effect, row in sorted(effects, reverse=True)[:_SHOWN]:
        item = int(events.item_index[row])
        rating = float(str(events.rating[row]))  # 4.1, where a plain conversion would give 4.0999999
        influences.append(
            {
                "item_id": model.catalogue.item_id(item),
                "title": model.catalogue.title(item),
                "event": events.event_names[events.event_index[row]] or None,
                "rating": None if math.isnan(rating) else rating,
                "effect": effect,
            }
        )
    return influences
