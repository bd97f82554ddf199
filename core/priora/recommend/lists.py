"""A user's list, from query to answer, and the same stages for many users at once."""

from collections.abc import Iterator, Sequence

import numpy as np

from priora.data.fields import parse_id
from priora.recommend import cursor
from priora.recommend.answers import BatchResult, Recommendations, Recommended
from priora.recommend.business_rules import Page, apply_rules
from priora.recommend.candidates import find_candidates, find_candidates_for_many, score_blocks, select
from priora.recommend.eligibility import Eligibility
from priora.recommend.predictions import intervals
from priora.recommend.queries import BatchQuery, ListOptions, ListQuery, SessionEvent, SessionQuery
from priora.recommend.ranking import RankedUser, is_ranked
from priora.recommend.state.serving_model import ServingModel
from priora.recommend.state.user_states import UserState
from priora.recommend.strategies import ScoredCandidates, apply_strategy


def recommend(model: ServingModel, query: ListQuery) -> Recommendations:
    """One page of the best items for a user or a session."""
    session, only = (query.history, query.candidates) if type(query) is SessionQuery else ((), None)
    user = _user(model, query.user_id, query, session)
    eligibility = Eligibility(model.catalogue, query, only, query.cursor)
    page = _page(model, query.user_id, user, eligibility, query, session)
    items = _describe(model, user, page, query)
    item_ids = [item["item_id"] for item in items]
    return {
        "user_id": query.user_id,
        "model_version": model.version,
        "source": user.source,
        "ranked": is_ranked(model, query.strategy),
        "items": items,
        "next_cursor": cursor.extended(query.cursor, item_ids) if page.has_more else None,
    }


def recommend_many(
    model: ServingModel, user_ids: Sequence[str], options: ListOptions, only: Sequence[str] | None = None
) -> Iterator[tuple[UserState, Page]]:
    """Each user's first page, as `recommend` gives it, for batches, exports and evaluation."""
    eligibility = Eligibility(model.catalogue, options, only)
    if _needs_signals(model, options):
        yield from _one_by_one(model, user_ids, eligibility, options)
        return
    for user, candidates in find_candidates_for_many(model, user_ids, eligibility, options):
        yield user, apply_rules(model, apply_strategy(model, user, candidates, options), options)


def recommend_with_cap(
    model: ServingModel, user_ids: Sequence[str], options: ListOptions, max_per_item: int
) -> Iterator[tuple[UserState, Page]]:
    """As `recommend_many`, but an item goes to at most `max_per_item` users, the earliest first."""
    eligibility = Eligibility(model.catalogue, options)
    recipients = np.zeros(eligibility.size, np.int64)
    pages = _one_by_one if _needs_signals(model, options) else _in_blocks
    for user, page in pages(model, user_ids, eligibility, options):
        recipients[page.items] += 1
        eligibility.leave_out(page.items[recipients[page.items] >= max_per_item])
        yield user, page


def recommend_batch(model: ServingModel, query: BatchQuery) -> Iterator[BatchResult]:
    """The result for each user of a batch, one at a time. An invalid user ID fails only its own."""
    results: list[BatchResult] = []
    for given in query.user_ids:
        try:
            results.append({"user_id": parse_id(given), "source": None, "items": [], "error": None})
        except ValueError as error:
            results.append({"user_id": str(given), "source": None, "items": [], "error": f"user_id {error}"})
    valid = [result["user_id"] for result in results if result["error"] is None]
    pages = recommend_many(model, valid, query, query.candidates)
    for result in results:
        if result["error"] is None:
            user, page = next(pages)
            result = {**result, "source": user.source, "items": _describe(model, user, page, query)}
        yield result


def _needs_signals(model: ServingModel, options: ListOptions) -> bool:
    return options.strategy == "trending" or is_ranked(model, options.strategy)


def _in_blocks(
    model: ServingModel, user_ids: Sequence[str], eligibility: Eligibility, options: ListOptions
) -> Iterator[tuple[UserState, Page]]:
    """As `_one_by_one`, with one matrix product for many users. Eligibility may narrow between pages."""
    for some, block in score_blocks(model, map(model.users.get, user_ids), eligibility, options.include_seen):
        for user, scores in zip(some, block, strict=True):
            candidates = select(model, eligibility.mask(scores), options)
            yield user, apply_rules(model, apply_strategy(model, user, candidates, options), options)


def _one_by_one(
    model: ServingModel, user_ids: Sequence[str], eligibility: Eligibility, options: ListOptions
) -> Iterator[tuple[UserState, Page]]:
    for user_id in user_ids:
        user = _user(model, user_id, options)
        yield user, _page(model, user_id, user, eligibility, options)


def _user(
    model: ServingModel, user_id: str | None, options: ListOptions, session: Sequence[SessionEvent] = ()
) -> UserState:
    if options.strategy == "trending":
        return model.users.without_taste(user_id or "", session)
    return model.users.get(user_id, session)


def _page(
    model: ServingModel,
    user_id: str | None,
    user: UserState,
    eligibility: Eligibility,
    options: ListOptions,
    session: Sequence[SessionEvent] = (),
) -> Page:
    if is_ranked(model, options.strategy):
        ranked = RankedUser(model, user_id, eligibility.size, session)
        items, scores = ranked.candidates(user, eligibility, options)
        page = apply_rules(model, ScoredCandidates(items, scores, scores), options)
        if model.factor_model.target == "ranking":
            return page
        return page._replace(scores=model.scores_of(user, page.items))
    if options.strategy == "trending":
        scores = model.signals.trends().trending(eligibility.size)
        candidates = select(model, eligibility.mask(scores, user.excluded(options.include_seen)), options)
    else:
        candidates = find_candidates(model, user, eligibility, options)
    return apply_rules(model, apply_strategy(model, user, candidates, options), options)


def _describe(model: ServingModel, user: UserState, page: Page, options: ListOptions) -> list[Recommended]:
    catalogue, lower, upper = model.catalogue, None, None
    if model.items.is_bayesian and user.source != "popular":
        lower, upper = intervals(model, user, page.items, page.scores, options.level)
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
