"""Lists of items for users."""

from collections.abc import Container, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from priora.data.arrays import Floats, Ints
from priora.data.fields import parse_id
from priora.errors import InvalidInput
from priora.recommend import cursor, strategies
from priora.recommend.answers import Batch, BatchResult, Recommendations, Recommended
from priora.recommend.eligibility import Exclusions
from priora.recommend.queries import BatchQuery, ListOptions, ListQuery, SessionQuery
from priora.recommend.state.serving_model import Knowledge
from priora.recommend.state.user_states import Profile
from priora.scoring.prediction import half_widths
from priora.scoring.top_k import shortlists, users_at_once

Scored = tuple[Profile, Floats, Ints | None]


class Choice(NamedTuple):
    items: Ints
    has_more: bool
    reserved: Container[int] = ()


def recommend(knowledge: Knowledge, query: ListQuery) -> Recommendations:
    session, candidates = (query.history, query.candidates) if type(query) is SessionQuery else ((), None)
    profile = knowledge.people.profile(query.user_id, session)
    exclusions = Exclusions(knowledge.shelf, query, candidates, query.cursor)
    scores, scored = _score(knowledge, profile, exclusions, query)
    choice = choose(knowledge, profile, scores, query, scored)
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
    profiles = (knowledge.people.profile(result["user_id"]) for result in valid)
    for result, (profile, scores, among) in zip(
        valid, score_users(knowledge, exclusions, query, profiles), strict=True
    ):
        choice = choose(knowledge, profile, scores, query, among)
        result["source"], result["items"] = (
            profile.source,
            _entries(knowledge, profile, scores, choice, query.level),
        )
    return {"model_version": knowledge.version, "results": results}


def score_users(
    knowledge: Knowledge, exclusions: Exclusions, options: ListOptions, profiles: Iterator[Profile]
) -> Iterator[Scored]:
    """Each user's eligible scores, from one matrix product for many, and where to look for the best."""
    while some := list(islice(profiles, users_at_once(exclusions.size))):
        vectors = np.concatenate([profile.row.factors for profile in some])
        products = np.dot(vectors, knowledge.model.items.factors.T)
        block = knowledge.space.with_new(products, vectors, exclusions.size)
        for profile, scores in zip(some, block, strict=True):
            if profile.source == "popular":
                scores[:] = knowledge.scores(profile, exclusions.size)
            exclusions.apply(scores, profile.barred(options.include_seen))
        among = shortlists(block, pool_size(options)) if options.strategy == "best" else [None] * len(some)
        yield from zip(some, block, among, strict=True)


def intervals(
    knowledge: Knowledge, profile: Profile, index: Ints, scores: Floats, level: float
) -> tuple[list[float | None], list[float | None]]:
    """The lower ends and the upper ends."""
    if knowledge.space.is_bayesian:
        widths = half_widths(knowledge.model, profile.row, knowledge.space.rows(index), level)
        if widths is not None:
            return (scores - widths).tolist(), (scores + widths).tolist()
    return [None] * len(index), [None] * len(index)


def choose(
    knowledge: Knowledge, profile: Profile, scores: Floats, options: ListOptions, among: Ints | None = None
) -> Choice:
    """`among` includes the best items. Where it is given, no other trained item's score is read."""
    shelf, k = knowledge.shelf, options.k
    pool = pool_size(options)
    merits = _merits(knowledge, profile, scores, pool, options)
    leaders = strategies.best(shelf, merits, pool, among)
    chosen = leaders[:k]
    if options.diversity and len(leaders):
        directions = knowledge.space.directions(leaders)
        chosen = leaders[strategies.diversified(merits[leaders], directions, k, options.diversity)]
    share = knowledge.new_item_share if options.new_item_share is None else options.new_item_share
    if not share or len(scores) == shelf.trained:
        return Choice(chosen, len(leaders) > k)
    new = strategies.best(shelf, strategies.only_new(shelf, scores), k).tolist()
    listed, reserved = strategies.with_reserved(chosen.tolist(), new, shelf.trained, share)
    return Choice(np.array(listed, np.intp), len(leaders) > k, reserved)


def pool_size(options: ListOptions) -> int:
    """How many of the best items a list is chosen from. One more than k tells whether a page follows."""
    return max(50, 4 * options.k) if options.diversity else options.k + 1


def _score(
    knowledge: Knowledge, profile: Profile, exclusions: Exclusions, options: ListOptions
) -> tuple[Floats, Ints | None]:
    """The eligible scores. In a large catalogue only some are worked out, and those are named."""
    space, trained, barred = knowledge.space, knowledge.shelf.trained, profile.barred(options.include_seen)
    if space.bounds is None or profile.source == "popular" or options.strategy != "best":
        return exclusions.apply(knowledge.scores(profile, exclusions.size), barred), None
    vector = profile.row.factors[0]
    scores = exclusions.apply(space.with_new(np.zeros(trained, np.float32), vector, exclusions.size), barred)
    leaders = space.bounds.leaders(scores[:trained], vector, pool_size(options))
    return scores, np.concatenate([leaders, np.arange(trained, exclusions.size)])


def _entries(
    knowledge: Knowledge, profile: Profile, scores: Floats, choice: Choice, level: float
) -> list[Recommended]:
    shelf, values, lower, upper = knowledge.shelf, scores[choice.items], None, None
    if knowledge.space.is_bayesian and profile.source != "popular":
        lower, upper = intervals(knowledge, profile, choice.items, values, level)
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
        for at, (index, score) in enumerate(zip(choice.items.tolist(), values.tolist(), strict=True))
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
        return strategies.lower_bounds(knowledge, profile.row, scores, k, options.level)
    return strategies.posterior_draw(knowledge, profile.row, scores, options.seed)
