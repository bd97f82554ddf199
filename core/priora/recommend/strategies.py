"""From eligible scores to the order of a list: strategies, diversity, and places kept for new items."""

import numpy as np

from priora.data.arrays import Floats, Ints
from priora.recommend.state.item_catalogue import Shelf
from priora.recommend.state.serving_model import Knowledge
from priora.scoring.embeddings import Embeddings
from priora.scoring.prediction import half_widths
from priora.scoring.top_k import INELIGIBLE, top_k

_ROWS_AT_ONCE = 4_096
_NEW_ITEMS_TO_EXPLORE = 200


def best(shelf: Shelf, scores: Floats, k: int, among: Ints | None = None) -> Ints:
    """`top_k`, with ties among new items broken alike on every worker, though their indices may differ."""
    chosen = top_k(scores, k) if among is None else among[top_k(scores[among], k)]
    if len(scores) == shelf.trained or not len(chosen) or chosen.max() < shelf.trained:
        return chosen
    new = (scores[shelf.trained :] >= scores[chosen[-1]]).nonzero()[0]
    new = new[shelf.new_fingerprints[new].argsort()]
    contenders = np.concatenate([chosen[chosen < shelf.trained], shelf.trained + new])
    return contenders[top_k(scores[contenders], k)]


def lower_bounds(knowledge: Knowledge, user: Embeddings, scores: Floats, k: int, level: float) -> Floats:
    """The lower end of each interval that could be among the k highest. The other items are ineligible."""

    def reach(items: Embeddings) -> Floats:
        widths = half_widths(knowledge.model, user, items, level)
        assert widths is not None
        return widths

    assert user.draws is not None
    narrowest = reach(Embeddings(user.factors, np.zeros_like(user.draws)))[0]
    bounds, done, pool = np.full(len(scores), INELIGIBLE), 0, 4 * k
    while True:
        leaders = top_k(scores, pool)
        for start in range(done, len(leaders), _ROWS_AT_ONCE):
            some = leaders[start : start + _ROWS_AT_ONCE]
            bounds[some] = scores[some] - reach(knowledge.space.rows(some))
        if len(leaders) < pool or np.sort(bounds[leaders])[-k] > scores[leaders[-1]] - narrowest:
            return bounds
        done, pool = pool, 4 * pool


def posterior_draw(knowledge: Knowledge, user: Embeddings, scores: Floats, seed: int | None) -> Floats:
    """Thompson sampling: every score under one draw from the posterior."""
    trained = knowledge.model.items.embeddings.draws
    assert user.draws is not None and trained is not None
    draw = np.random.default_rng(seed).integers(user.draws.shape[1])
    vector, drawn = user.draws[0, draw].astype(np.float32), scores.copy()
    for start in range(0, len(trained), _ROWS_AT_ONCE):
        block = trained[start : start + _ROWS_AT_ONCE, draw]
        drawn[start : start + len(block)] = block @ vector
    # A new item's draws are made on demand, so only the most promising ones get theirs.
    new = best(knowledge.shelf, only_new(knowledge.shelf, scores), _NEW_ITEMS_TO_EXPLORE)
    if (draws := knowledge.space.rows(new).draws) is not None:
        drawn[new] = np.vecdot(draws[:, draw], vector)
    drawn[scores == INELIGIBLE] = INELIGIBLE
    return drawn


def only_new(shelf: Shelf, scores: Floats) -> Floats:
    masked = scores.copy()
    masked[: shelf.trained] = INELIGIBLE
    return masked


def diversified(merits: Floats, directions: Floats, k: int, diversity: float) -> Ints:
    """Maximal marginal relevance (Carbonell and Goldstein 1998) over a pool that is ordered best first."""
    gains = (1 - diversity) * (merits - merits[-1]) / (merits[0] - merits[-1] or 1)
    likeness = np.full(len(merits), -1.0)
    order = []
    for _ in range(min(k, len(merits))):
        order.append(int((gains - diversity * likeness).argmax()))
        gains[order[-1]] = INELIGIBLE
        likeness = np.maximum(likeness, directions @ directions[order[-1]])
    return np.array(order)


def with_reserved(
    listed: list[int], new: list[int], first_new: int, share: float
) -> tuple[list[int], set[int]]:
    """Add the best new items until they are `share` of the list, evenly spaced. Also return those added."""
    missing = int(share * len(listed) + 0.5) - sum(index >= first_new for index in listed)
    added = [index for index in new if index not in listed][: max(missing, 0)]
    giving_way = [index for index in reversed(listed) if index < first_new][: len(added)]
    merged = [index for index in listed if index not in giving_way]
    for number, index in enumerate(added, 1):
        merged.insert(number * len(listed) // len(added) - 1, index)
    return merged, set(added)
