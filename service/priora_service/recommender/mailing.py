"""Lists for many users at once, as rows for a file."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from priora.model.ranking import INELIGIBLE
from priora.store import catalogue
from priora.store.database import Store
from priora_service.recommender import lists
from priora_service.recommender.exclusions import Exclusions
from priora_service.recommender.knowledge import Knowledge
from priora_service.recommender.queries import ListOptions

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
        put = [user.user_id for user in catalogue.changed_after(connection, catalogue.User, 0)]
    return list(dict.fromkeys([*knowledge.histories.user_ids(), *put]))


def rows(
    knowledge: Knowledge, user_ids: Sequence[str], options: ListOptions, max_per_item: int | None = None
) -> Iterator[Row]:
    """Once an item has gone to `max_per_item` users, those who come later get their next best instead."""
    exclusions = Exclusions(knowledge.shelf, options)
    recipients = np.zeros(exclusions.size, np.int64)
    scored = lists.eligible_scores(knowledge, user_ids, exclusions, options.include_seen)
    for user_id, (profile, scores) in zip(user_ids, scored, strict=True):
        if max_per_item is not None:
            scores[recipients >= max_per_item] = INELIGIBLE
        chosen = lists.choose(knowledge, profile, scores, options).index
        recipients[chosen] += 1
        for rank, (index, score) in enumerate(zip(chosen.tolist(), scores[chosen].tolist(), strict=True), 1):
            yield (
                user_id,
                rank,
                knowledge.shelf.item_id(index),
                knowledge.shelf.title(index),
                score,
                profile.source,
            )
