"""A user's list, from query to answer, and the same stages for many users at once."""

from collections.abc import Iterator, Sequence

import numpy as np

from priora.data.fields import parse_id
from priora.recommend import cursor
from priora.recommend.answers import Batch, BatchResult, Recommendations, Recommended
from priora.recommend.business_rules import Page, apply_rules
from priora.recommend.candidates import find_candidates, find_candidates_for_many, score_blocks, select
from priora.recommend.eligibility import Eligibility
from priora.recommend.predictions import intervals
from priora.recommend.queries import BatchQuery, ListOptions, ListQuery, SessionQuery
from priora.recommend.state.serving_model import ServingModel
from priora.recommend.state.user_states import UserState
from priora.recommend.strategies import apply_strategy
from priora.scoring.top_k import INELIGIBLE


def recommend(model: ServingModel, query: ListQuery) -> Recommendations:
    """One page of the best items for a user or a session."""
    session, only = (query.history, query.candidates) if type(query) is SessionQuery else ((), None)
    user = model.users.get(query.user_id, session)
    eligibility = Eligibility(model.catalogue, query, only, query.cursor)
    candidates = find_candidates(model, user, eligibility, query)
    scored = apply_strategy(model, user, candidates, query)
    page = apply_rules(model, scored, query)
    items = _describe(model, user, page, query.level)
    item_ids = [item["item_id"] for item in items]
    return {
        "user_id": query.user_id,
        "model_version": model.version,
        "source": user.source,
        "items": items,
        "next_cursor": cursor.extended(query.cursor, item_ids) if page.has_more else None,
    }


def recommend_many(
    model: ServingModel, user_ids: Sequence[str], options: ListOptions, only: Sequence[str] | None = None
) -> Iterator[tuple[UserState, Page]]:
    """Each user's first page, as `recommend` gives it, for batches, exports and evaluation."""
    eligibility = Eligibility(model.catalogue, options, only)
    for user, candidates in find_candidates_for_many(model, user_ids, eligibility, options):
        yield user, apply_rules(model, apply_strategy(model, user, candidates, options), options)


def recommend_with_cap(
    model: ServingModel, user_ids: Sequence[str], options: ListOptions, max_per_item: int
) -> Iterator[tuple[UserState, Page]]:
    """As `recommend_many`, but an item goes to at most `max_per_item` users, the earliest first."""
    eligibility = Eligibility(model.catalogue, options)
    recipients, users = np.zeros(eligibility.size, np.int64), map(model.users.get, user_ids)
    for some, block in score_blocks(model, users, eligibility, options.include_seen):
        for user, scores in zip(some, block, strict=True):
            scores[recipients >= max_per_item] = INELIGIBLE
            candidates = select(model, scores, options)
            page = apply_rules(model, apply_strategy(model, user, candidates, options), options)
            recipients[page.items] += 1
            yield user, page


def recommend_batch(model: ServingModel, query: BatchQuery) -> Batch:
    """The answer to a batch query. An invalid user ID fails only its own result."""
    results: list[BatchResult] = []
    for given in query.user_ids:
        try:
            results.append({"user_id": parse_id(given), "source": None, "items": [], "error": None})
        except ValueError as error:
            results.append({"user_id": str(given), "source": None, "items": [], "error": f"user_id {error}"})
    valid = [result for result in results if result["error"] is None]
    pages = recommend_many(model, [result["user_id"] for result in valid], query, query.candidates)
    for result, (user, page) in zip(valid, pages, strict=True):
        result["source"], result["items"] = user.source, _describe(model, user, page, query.level)
    return {"model_version": model.version, "results": results}


def _describe(model: ServingModel, user: UserState, page: Page, level: float) -> list[Recommended]:
    catalogue, lower, upper = model.catalogue, None, None
    if model.items.is_bayesian and user.source != "popular":
        lower, upper = intervals(model, user, page.items, page.scores, level)
    return [
        {
            "item_id": catalogue.item_id(index),
            "title": catalogue.title(index),
            "score": score,
            "lower": lower[at] if lower else None,
            "upper": upper[at] if upper else None,
            "new": index >= catalogue.n_trained > 0,
            "reserved": index in page.reserved,
        }
        for at, (index, score) in enumerate(zip(page.items.tolist(), page.scores.tolist(), strict=True))
    ]
