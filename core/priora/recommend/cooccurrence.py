"""The items that go with, or follow, an item or a cart in users' histories.

It is session-based nearest neighbours. The cart's items are looked up among the latest baskets, each basket
is weighted by its overlap with the cart, and each user then has a bounded vote for every item.
Sums are taken in an order that depends only on the log, so every worker gives the same scores.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from priora.data.arrays import Floats, Ints, pair_keys, take_spans
from priora.recommend.state.baskets import MAX_BASKET, Baskets, changes
from priora.recommend.state.live_baskets import baskets_of
from priora.recommend.state.serving_model import ServingModel

# What one query reads, however long the log is.
_MATCHES_PER_ITEM, _MATCHES = 1_000, 10_000
_BEST_BASKETS, _BEST_MATCHES = 400, 1_000
_WINDOW = 8  # rows on either side of a match, or timestamps after it
_FOLLOWING_ROWS = 50  # once so many follow a match, no further timestamp is read

# These were chosen on the validation periods of `benchmarks.related`.
_RARITY_POWER = 0.75
_OVERLAP_POWER, _NEARBY_OVERLAP_POWER = 1.5, 0.75
_RECENCY_POWER, _RECENT_BASKETS = 0.75, 100
_SAME_TIME_WEIGHT, _NEARBY_WEIGHT, _OTHER_BASKET_WEIGHT = 1.5, 10, 0.25
_POPULARITY_POWER = 0.3
_FEW_USERS = 2  # the votes of only so many are halved
_REPEAT_WEIGHT = 0.5  # all of a user's further evidence for an item adds less than this share of their best


class _Matches(NamedTuple):
    """Rows of the baskets that hold one of the cart's items, basket by basket."""

    places: Ints
    rows: np.ndarray
    weights: Floats  # higher for a rarer item and a later basket
    overlaps: Floats  # how many of the cart's items the basket has

    def take(self, chosen: np.ndarray) -> "_Matches":
        return _Matches(*(column[chosen] for column in self))


class _Evidence(NamedTuple):
    """Rows of the baskets that speak for their items."""

    places: Ints
    weights: Floats


def related_scores(
    model: ServingModel, items: Ints, by: Literal["together", "next"], events: Sequence[str], size: int
) -> Floats:
    """A score for each of the first `size` items. It is 0 with no evidence, and for `items` themselves.

    `events` names those that count. With none named, all positives do.
    """
    cart, scores = np.unique(model.histories.canonical(items)), np.zeros(size, np.float32)
    several = 1 - 1 / max(len(cart), 1)
    per_item = min(_MATCHES_PER_ITEM, _MATCHES // max(len(cart), 1) + 1)
    with baskets_of(model, events, int(cart[0]) if len(cart) == 1 else None, per_item) as baskets:
        matches = _find(baskets, cart, per_item)
        if not len(matches.places):
            return scores
        if by == "together":
            evidence = [_in_baskets(baskets, matches), _nearby(baskets, matches, _NEARBY_WEIGHT * several)]
        else:
            untimed = matches.take(matches.rows["second"] == 0)  # the order stored may not be theirs
            evidence = [*_following(baskets, matches), _in_baskets(baskets, untimed)]
        found, votes = _votes(baskets, *map(np.concatenate, zip(*evidence, strict=True)))
    # Popular items meet each of a cart's items by chance, and would be counted once for each.
    votes /= (np.exp(model.catalogue.popularity[found]) + 4) ** (_POPULARITY_POWER * several)
    listed = (found < size) & ~np.isin(found, cart)
    scores[found[listed]] = votes[listed]
    return scores


def _find(baskets: Baskets, cart: Ints, per_item: int) -> _Matches:
    places = baskets.latest(cart, per_item)
    rows = baskets.rows.take(places)
    is_first = changes(places - rows["place"])
    basket, item = is_first.cumsum() - 1, cart.searchsorted(rows["item"])
    _, pair, repeats = np.unique(basket * len(cart) + item, return_inverse=True, return_counts=True)
    share = 1 / repeats[pair]
    # Age is counted in baskets, which suits a log of any pace.
    times = rows["second"][is_first]
    later = len(times) - np.sort(times).searchsorted(times, "right")
    recency = (1 + later / _RECENT_BASKETS) ** -_RECENCY_POWER
    rarity = (np.bincount(item) + 10.0) ** -_RARITY_POWER
    return _Matches(places, rows, share * rarity[item] * recency[basket], np.bincount(basket, share)[basket])


def _in_baskets(baskets: Baskets, matches: _Matches) -> _Evidence:
    """Every row of the baskets that are most like the cart. A longer basket says less of each."""
    starts, sizes = matches.places - matches.rows["place"], matches.rows["basket_size"].astype(np.intp)
    firsts = changes(starts).nonzero()[0]
    weights = np.add.reduceat(matches.weights * matches.overlaps**_OVERLAP_POWER / (sizes + 2), firsts)
    best = _highest(weights, _BEST_BASKETS)
    starts, sizes = starts[firsts[best]], sizes[firsts[best]]
    places = take_spans(starts, starts + sizes)[1]
    at_once = np.isin(places + baskets.rows["to_later"][places], matches.places + matches.rows["to_later"])
    return _Evidence(places, weights[best].repeat(sizes) * np.where(at_once, _SAME_TIME_WEIGHT, 1))


def _nearby(baskets: Baskets, matches: _Matches, weight_within: float) -> _Evidence:
    """The user's rows around each match: those picked just before or after it, and other visits' rows."""
    weights = matches.weights * matches.overlaps**_NEARBY_OVERLAP_POWER / (matches.rows["basket_size"] + 2.0)
    best, steps = _highest(weights, _BEST_MATCHES), np.r_[-_WINDOW:0, 1 : _WINDOW + 1]
    rows, places = matches.rows[best, None], matches.places[best, None] + steps
    is_within = (rows["place"] + steps >= 0) & (rows["place"] + steps < rows["basket_size"])
    closeness = np.where(is_within, weight_within / abs(steps), _OTHER_BASKET_WEIGHT / abs(steps) ** 0.5)
    kept = baskets.belong_to(places, rows["user"]) & (closeness > 0)
    return _Evidence(places[kept], (weights[best, None] * closeness)[kept])


def _following(baskets: Baskets, matches: _Matches) -> Iterator[_Evidence]:
    """The rows of the user's next timestamp after each match, then of the one after that, and so on."""
    weights = matches.weights * matches.overlaps**_OVERLAP_POWER / matches.rows["to_later"] ** 0.5
    best = _highest(weights, _BEST_MATCHES)
    weights, users = weights[best], matches.rows["user"][best]
    firsts = places = matches.places[best] + matches.rows["to_later"][best]
    for step in range(1, _WINDOW + 1):
        kept = baskets.belong_to(places, users) & (places - firsts < _FOLLOWING_ROWS)
        weights, users, firsts, places = weights[kept], users[kept], firsts[kept], places[kept]
        sizes = baskets.rows["to_later"][places].astype(np.intp)
        read = np.minimum(sizes, MAX_BASKET)
        yield _Evidence(take_spans(places, places + read)[1], (weights / step / sizes**0.5).repeat(read))
        places = places + sizes


def _votes(baskets: Baskets, places: Ints, weights: Floats) -> tuple[Ints, Floats]:
    """The items that have evidence, and the sum of users' votes for each, discounted if the users are few."""
    places, place = np.unique(places, return_inverse=True)
    rows, weights = baskets.rows.take(places), np.bincount(place, weights).astype(np.float64)
    pairs = pair_keys(rows["item"], baskets.user_hashes[rows["user"]])
    order = pairs.argsort(kind="stable")
    by_pair = changes(pairs[order]).nonzero()[0]
    best, total = np.maximum.reduceat(weights[order], by_pair), np.add.reduceat(weights[order], by_pair)
    items, firsts, users = np.unique(rows["item"][order[by_pair]], return_index=True, return_counts=True)
    votes = best * (1 + _REPEAT_WEIGHT * (1 - best / total))
    return items, np.add.reduceat(votes, firsts) * users / (users + _FEW_USERS)


def _highest(weights: Floats, count: int) -> Ints:
    return (-weights).argsort(kind="stable")[:count]
