"""Starting from an item: the items like it, and the users who would want it."""

from collections.abc import Iterator
from heapq import merge
from itertools import islice

import numpy as np

from priora.data.arrays import Floats
from priora.errors import NotFound
from priora.recommend import strategies
from priora.recommend.answers import Audience, Prospect, SimilarItems
from priora.recommend.eligibility import Exclusions
from priora.recommend.queries import AudienceQuery, SimilarQuery
from priora.recommend.state.serving_model import Knowledge
from priora.scoring.top_k import INELIGIBLE, top_k

# Folding in costs up to a millisecond a user. Those who changed before these count as they were trained.
MOST_FOLDED_IN = 5_000


def similar_items(knowledge: Knowledge, query: SimilarQuery) -> SimilarItems:
    shelf, space = knowledge.shelf, knowledge.space
    index, exclusions = _find(knowledge, query.item_id), Exclusions(shelf, query)
    source = space.source(index) if space.directions(np.array([index])).any() else "popular"
    if source == "popular":
        scores = shelf.popularity[: exclusions.size].copy()
    else:
        scores = space.similarities(index, exclusions.size)
    scores[index : index + 1] = INELIGIBLE
    return {
        "item_id": query.item_id,
        "model_version": knowledge.version,
        "source": source,
        "items": [
            {
                "item_id": shelf.item_id(other),
                "title": shelf.title(other),
                "score": float(scores[other]),
                "new": other >= shelf.trained > 0,
            }
            for other in strategies.best(shelf, exclusions.apply(scores), query.k).tolist()
        ],
    }


def audience(knowledge: Knowledge, query: AudienceQuery) -> Audience:
    """An item that no list may hold has no audience."""
    index = _find(knowledge, query.item_id)
    prospects = _prospects(knowledge, index, query) if knowledge.shelf.is_available(index) else ()
    return {
        "item_id": query.item_id,
        "model_version": knowledge.version,
        "source": knowledge.space.source(index),
        "users": list(islice(prospects, query.k)),
    }


def _find(knowledge: Knowledge, item_id: str) -> int:
    index = knowledge.shelf.find(item_id)
    if index is None or knowledge.shelf.is_deleted(item_id):
        raise NotFound(f"there is no item {item_id!r}")
    return index


def _prospects(knowledge: Knowledge, index: int, query: AudienceQuery) -> Iterator[Prospect]:
    people, vector = knowledge.people, knowledge.item_rows(np.array([index])).factors[0]
    changed = people.latest_changed(MOST_FOLDED_IN)
    profiles = ((user_id, people.profile(user_id)) for user_id in changed)
    folded: list[Prospect] = [
        {"user_id": user_id, "score": float(profile.row.factors[0] @ vector)}
        for user_id, profile in profiles
        if profile.source != "popular" and index not in profile.barred(query.include_seen)
    ]
    folded.sort(key=lambda prospect: (-prospect["score"], prospect["user_id"]))
    scores = knowledge.model.users.factors @ vector
    met, events = knowledge.histories.saved_users_of(index)
    barring = (knowledge.rules.disliked if query.include_seen else knowledge.rules.seen)(events)
    rows = knowledge.model.users.ids.rows([*changed, *(met[at] for at in barring.nonzero()[0])])
    scores[rows[rows >= 0]] = INELIGIBLE
    return merge(_as_trained(knowledge, scores, index, query), folded, key=lambda p: -p["score"])


def _as_trained(knowledge: Knowledge, scores: Floats, index: int, query: AudienceQuery) -> Iterator[Prospect]:
    people = knowledge.people
    while len(leaders := top_k(scores, max(query.k, 100))):
        for row in leaders.tolist():
            user_id = knowledge.model.users.ids[row]
            is_current = people.trained_row(user_id) is not None
            if is_current and index not in people.unplaced(user_id).barred(query.include_seen):
                yield {"user_id": user_id, "score": float(scores[row])}
        scores[leaders] = INELIGIBLE
