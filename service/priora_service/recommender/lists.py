"""Lists of items for users."""

from collections.abc import Container, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from priora.errors import InvalidInput
from priora.fields import parse_id
from priora.model.arrays import Floats, Ints
from priora.model.prediction import half_widths
from priora.model.ranking import score_rows
from priora_service.recommender import cursor, selection
from priora_service.recommender.answers import Batch, BatchResult, Recommendations, Recommended
from priora_service.recommender.exclusions import Exclusions
from priora_service.recommender.knowledge import Knowledge
from priora_service.recommender.people import Profile
from priora_service.recommender.queries import BatchQuery, ListOptions, ListQuery, SessionQuery

_USERS_AT_ONCE = 512


class Choice(NamedTuple):
    index: Ints
    has_more: bool
    reserved: Container[int] = ()


def recommend(knowledge: Knowledge, query: ListQuery) -> Recommendations:
    session, candidates = (query.history, query.candidates) if type(query) is SessionQuery else ((), None)
    profile = knowledge.people.profile(query.user_id, session)
    exclusions = Exclusions(knowledge.shelf, query, candidates, query.cursor)
    scores = exclusions.apply(knowledge.scores(profile, exclusions.size), profile.barred(query.include_seen))
    choice = choose(knowledge, profile, scores, query)
    items = _entries(knowledge, profile, scores, choice, query.level)
    item_ids = [item["item_id"] for item in items]
    return {
        "user_id": query.user_id,
        "model_version": knowledge.version,
        "source": profile.source,
        "items": items,
        "next_cursor": cursor.extended(query.cursor, item_ids) if choice.has_more else None,
    }


def recommend_batch(knowledge: Knowledge, query: BatchQuery) -> Batch:
    results: list[BatchResult] = []
    for given in query.user_ids:
        try:
            results.append({"user_id": parse_id(given), "source": None, "items": [], "error": None})
        except ValueError as error:
            results.append({"user_id": str(given), "source": None, "items": [], "error": f"user_id {error}"})
    valid = [result for result in results if result["error"] is None]
    exclusions = Exclusions(knowledge.shelf, query, query.candidates)
    scored = eligible_scores(knowledge, [r["user_id"] for r in valid], exclusions, query.include_seen)
    for result, (profile, scores) in zip(valid, scored, strict=True):
        choice = choose(knowledge, profile, scores, query)
        result["source"], result["items"] = (
            profile.source,
            _entries(knowledge, profile, scores, choice, query.level),
        )
    return {"model_version": knowledge.version, "results": results}


def eligible_scores(
    knowledge: Knowledge, user_ids: Sequence[str], exclusions: Exclusions, include_seen: bool
) -> Iterator[tuple[Profile, Floats]]:
    """Each user's scores, from one matrix product for many users."""
    profiles = map(knowledge.people.profile, user_ids)
    while some := list(islice(profiles, _USERS_AT_ONCE)):
        vectors = np.concatenate([profile.row.factors for profile in some])
        products = score_rows(vectors, knowledge.model.items.rows.factors)
        for profile, vector, product in zip(some, vectors, products, strict=True):
            if profile.source == "popular":
                scores = knowledge.scores(profile, exclusions.size)
            else:
                scores = knowledge.space.with_new(product, vector, exclusions.size)
            yield profile, exclusions.apply(scores, profile.barred(include_seen))


def intervals(
    knowledge: Knowledge, profile: Profile, index: Ints, scores: Floats, level: float
) -> tuple[list[float | None], list[float | None]]:
    """The lower ends and the upper ends."""
    if knowledge.space.is_bayesian:
        widths = half_widths(knowledge.model, profile.row, knowledge.space.rows(index), level)
        if widths is not None:
            return (scores - widths).tolist(), (scores + widths).tolist()
    return [None] * len(index), [None] * len(index)


def choose(knowledge: Knowledge, profile: Profile, scores: Floats, options: ListOptions) -> Choice:
    shelf, k = knowledge.shelf, options.k
    pool = max(50, 4 * k) if options.diversity else k + 1
    merits = _merits(knowledge, profile, scores, pool, options)
    leaders = selection.best(shelf, merits, pool)
    chosen = leaders[:k]
    if options.diversity and len(leaders):
        directions = knowledge.space.directions(leaders)
        chosen = leaders[selection.diversified(merits[leaders], directions, k, options.diversity)]
    share = knowledge.new_item_share if options.new_item_share is None else options.new_item_share
    if not share or len(scores) == shelf.trained:
        return Choice(chosen, len(leaders) > k)
    new = selection.best(shelf, selection.only_new(shelf, scores), k).tolist()
    listed, reserved = selection.with_reserved(chosen.tolist(), new, shelf.trained, share)
    return Choice(np.array(listed, np.intp), len(leaders) > k, reserved)


def _entries(
    knowledge: Knowledge, profile: Profile, scores: Floats, choice: Choice, level: float
) -> list[Recommended]:
    shelf, values, lower, upper = knowledge.shelf, scores[choice.index], None, None
    if knowledge.space.is_bayesian and profile.source != "popular":
        lower, upper = intervals(knowledge, profile, choice.index, values, level)
    return [
        {
            "item_id": shelf.item_id(index),
            "title": shelf.title(index),
            "score": score,
            "lower": lower[at] if lower else None,
            "upper": upper[at] if upper else None,
            "new": index >= shelf.trained > 0,
            "reserved": index in choice.reserved,
        }
        for at, (index, score) in enumerate(zip(choice.index.tolist(), values.tolist(), strict=True))
    ]


def _merits(knowledge: Knowledge, profile: Profile, scores: Floats, k: int, options: ListOptions) -> Floats:
    """What the strategy orders by."""
    if options.strategy == "best" or knowledge.version is None:
        return scores
    if not knowledge.space.is_bayesian:
        raise InvalidInput(f"strategy: {options.strategy} needs a Bayesian model, such as bpmf or pmf")
    if profile.source == "popular":
        return scores
    if options.strategy == "cautious":
        return selection.lower_bounds(knowledge, profile.row, scores, k, options.level)
    return selection.posterior_draw(knowledge, profile.row, scores, options.seed)
