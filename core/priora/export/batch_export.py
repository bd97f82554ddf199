"""Lists for many users at once, as rows for a file."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Literal

import numpy as np

from priora.data.catalogue import User
from priora.recommend import lists
from priora.recommend.eligibility import Exclusions
from priora.recommend.queries import ListOptions
from priora.recommend.state.serving_model import Knowledge
from priora.recommend.state.user_states import Profile
from priora.scoring.top_k import INELIGIBLE, users_at_once
from priora.store import catalogue
from priora.store.database import Store

_TYPICAL_USERS = 100

COLUMNS: Mapping[str, Literal["text", "integer", "number"]] = {
    "user_id": "text",
    "rank": "integer",
    "item_id": "text",
    "title": "text",
    "score": "number",
    "source": "text",
}
Row = tuple[str, int, str, str | None, float, str]


def every_user(store: Store, knowledge: Knowledge) -> list[str]:
    """Those who have an interaction or have been put."""
    with store.read() as connection:
        put = [user.user_id for user in catalogue.changed_after(connection, User, 0)]
    return list(dict.fromkeys([*knowledge.histories.user_ids(), *put]))


def rows(
    knowledge: Knowledge, user_ids: Sequence[str], options: ListOptions, max_per_item: int | None = None
) -> Iterator[Row]:
    """Once an item has gone to `max_per_item` users, those who come later get their next best instead."""
    shelf, exclusions = knowledge.shelf, Exclusions(knowledge.shelf, options)
    recipients = np.zeros(exclusions.size, np.int64)
    named = lru_cache(1 << 16)(lambda index: (shelf.item_id(index), shelf.title(index)))
    may_prune = max_per_item is None and options.strategy == "best"
    score = _score_pruned if may_prune else lists.score_users
    scored = score(knowledge, exclusions, options, map(knowledge.people.profile, user_ids))
    for user_id, (profile, scores, among) in zip(user_ids, scored, strict=True):
        if max_per_item is None:
            chosen = lists.choose(knowledge, profile, scores, options, among).items
        else:
            scores[recipients >= max_per_item] = INELIGIBLE
            chosen = lists.choose(knowledge, profile, scores, options).items
            recipients[chosen] += 1
        for rank, (index, value) in enumerate(zip(chosen.tolist(), scores[chosen].tolist(), strict=True), 1):
            item_id, title = named(index)
            yield user_id, rank, item_id, title, value, profile.source


def _score_pruned(
    knowledge: Knowledge, exclusions: Exclusions, options: ListOptions, profiles: Iterator[Profile]
) -> Iterator[lists.Scored]:
    """Like `score_users`, but each user's scores last only until the next user's are asked for."""
    space, trained = knowledge.space, knowledge.shelf.trained
    if space.bounds is None:
        yield from lists.score_users(knowledge, exclusions, options, profiles)
        return
    scores, new = exclusions.apply(np.zeros(exclusions.size, np.float32)), np.arange(trained, exclusions.size)
    head = space.bounds.head(knowledge.model.users.factors[:_TYPICAL_USERS], scores == 0)
    while some := list(islice(profiles, users_at_once(len(head)))):
        vectors = np.concatenate([profile.row.factors for profile in some])
        found = head.leaders(
            vectors, [p.barred(options.include_seen) for p in some], lists.pool_size(options)
        )
        found = [None if p.source == "popular" else leaders for p, leaders in zip(some, found, strict=True)]
        unsettled = (profile for profile, leaders in zip(some, found, strict=True) if leaders is None)
        in_full = lists.score_users(knowledge, exclusions, options, unsettled)
        for profile, vector, leaders in zip(some, vectors, found, strict=True):
            if leaders is None:
                yield next(in_full)
                continue
            among, values = leaders
            scores[among] = values
            if len(new):
                scores[trained:], among = (
                    space.new_scores(vector, exclusions.size),
                    np.concatenate([among, new]),
                )
                exclusions.apply(scores, profile.barred(options.include_seen))
            yield profile, scores, among
