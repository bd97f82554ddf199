"""Small logs of clicks with planted structure. Each function returns rows for `log.append`."""

import random

from priora import clock
from priora.clock import DAY, SECOND
from priora.data.interactions import Interaction

START = 1_546_300_800 * SECOND  # 1 January 2019
GROUPS = "abcd"


def base() -> list[Interaction]:
    """1,200 clicks over ten days. Each of 120 users, u0 and on, has 10 of the 15 items of their group."""
    rng = random.Random(0)
    return [
        _click(f"u{user}", f"{GROUPS[user % 4]}{item}", START + day * DAY + user * SECOND)
        for user in range(120)
        for day, item in enumerate(rng.sample(range(15), 10))
    ]


def today() -> list[Interaction]:
    """One click, dated now."""
    return [_click("u0", "a0", clock.now())]


def again() -> list[Interaction]:
    """Each user's first three clicks of `base`, repeated 60 days later."""
    early = (row for row in base() if row.timestamp < START + 3 * DAY)
    return [row._replace(timestamp=row.timestamp + 60 * DAY) for row in early]


def trend() -> list[Interaction]:
    """Six users' clicks on `old-hit` 400 days ago, and three users' on `new-hit` an hour ago."""
    now = clock.now()
    old = [_click(f"o{user}", "old-hit", now - 400 * DAY) for user in range(6)]
    return old + [_click(f"n{user}", "new-hit", now - 3_600 * SECOND) for user in range(3)]


def noise() -> list[Interaction]:
    """Ten more clicks by each user of `base`, on any items."""
    rng = random.Random(1)
    return [
        _click(f"u{user}", f"{rng.choice(GROUPS)}{rng.randrange(15)}", START + day * DAY)
        for user in range(120)
        for day in range(15, 25)
    ]


def later(event: str) -> list[Interaction]:
    """Three such events by each user of `base`, after all their clicks, on another group's items."""
    return [
        Interaction(
            f"u{user}",
            f"{GROUPS[(user + 1) % 4]}{(user + step) % 15}",
            event,
            None,
            START + 30 * DAY + step * SECOND,
        )
        for user in range(120)
        for step in range(3)
    ]


def _click(user_id: str, item_id: str, timestamp: int) -> Interaction:
    return Interaction(user_id, item_id, "click", None, timestamp)
