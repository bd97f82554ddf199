"""Ways to damage a stored log, as real systems do. Each takes the store, its rows and a random generator."""

from collections.abc import Callable, Iterable
from random import Random

from priora.clock import DAY
from priora.data.interactions import Interaction
from priora.store import catalogue
from priora.store.database import Store
from priora.store.interactions import log

Rows = list[Interaction]
Damage = Callable[[Store, Rows, Random], None]


def _adding(make: Callable[[Rows, Random], Iterable[Interaction]]) -> Damage:
    """The damage of storing more rows, dated at random within the day after the log's end."""

    def damage(store: Store, rows: Rows, rng: Random) -> None:
        end = max(row.timestamp or 0 for row in rows)
        log.append(store, [[row._replace(timestamp=end + rng.randrange(DAY)) for row in make(rows, rng)]])

    return damage


def _lose_users(store: Store, rows: Rows, rng: Random) -> None:
    users = sorted({row.user_id for row in rows})
    for user_id in rng.sample(users, len(users) * 7 // 10):
        catalogue.erase_user(store, user_id)


def _shuffled(rows: Rows, rng: Random) -> Rows:
    return [
        row._replace(item_id=other.item_id)
        for row, other in zip(rows, rng.sample(rows, len(rows)), strict=True)
    ]


def _hidden_by_impressions(store: Store, rows: Rows, rng: Random) -> None:
    _adding(_shuffled)(store, rows, rng)
    later = [row._replace(timestamp=(row.timestamp or 0) + DAY) for row in rows]
    _adding(lambda *_: (r._replace(event="impression", rating=None) for r in _shuffled(rows, rng)[::3]))(
        store, later, rng
    )


def _crawlers(rows: Rows, rng: Random) -> Iterable[Interaction]:
    items = sorted({row.item_id for row in rows})
    return (
        rng.choice(rows)._replace(user_id=f"crawler {n}", item_id=item) for n in range(40) for item in items
    )


def _bot_farm(rows: Rows, rng: Random) -> Iterable[Interaction]:
    """Many new accounts, each with a few real interactions and the same ten obscure items."""
    obscure = rng.sample(sorted({row.item_id for row in rows}), 10)
    for number in range(3_000):
        for row in *rng.sample(rows, 5), *(rng.choice(rows)._replace(item_id=item) for item in obscure):
            yield row._replace(user_id=f"bot {number}")


def _each(change: Callable[[Interaction], Interaction], step: int = 1) -> Damage:
    return _adding(lambda rows, _: map(change, rows[::step]))


OF_ANY_LOG: dict[str, Damage] = {
    "70% of the users lost": _lose_users,
    "a copy with its items shuffled": _adding(_shuffled),
    "the same, behind impressions": _hidden_by_impressions,
    "random items for a third as many": _adding(lambda rows, rng: _shuffled(rows, rng)[::3]),
    "40 crawlers": _adding(_crawlers),
    "3,000 bots that push ten items": _adding(_bot_farm),
    "a copy with user and item swapped": _each(
        lambda row: row._replace(user_id=row.item_id, item_id=row.user_id)
    ),
    "a copy under the user null": _each(lambda row: row._replace(user_id="null")),
    "a copy with other item IDs": _each(lambda row: row._replace(item_id=f"{row.item_id}.0")),
    "a copy dated today": _each(lambda row: row),
}
OF_RATINGS: dict[str, Damage] = {
    "timestamps as 0.1% of the ratings": _each(lambda row: row._replace(rating=881_250_949), 1_000),
    "a third rated out of 100": _each(lambda row: row._replace(rating=20 * (row.rating or 0)), 3),
    "half of the ratings reversed": _each(lambda row: row._replace(rating=6 - (row.rating or 0)), 2),
    "every rating overwritten with 1": _each(lambda row: row._replace(rating=1)),
}
