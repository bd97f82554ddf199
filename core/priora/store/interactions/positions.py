"""Log positions: the increasing numbers that order every write.

Positions come from a counter row inside each write transaction. Its lock makes writers commit in the order
of their positions, which a sequence would not, so a reader that has seen a position has seen all before it.
"""

import sqlalchemy as sa

from priora.store.database import Store
from priora.store.tables import counter, imports, interactions

_LAST = counter.c.position + sa.bindparam("count")
_RESERVE = counter.update().values(position=_LAST).returning(counter.c.position)
_ADVANCE = _RESERVE.values(visible=_LAST)
_CURRENT = sa.select(counter.c.visible)


def _within_import(*conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    inside = interactions.c.position.between(imports.c.first_position, imports.c.last_position)
    return sa.exists().where(inside, *conditions)


IN_UNFINISHED_IMPORT = _within_import(imports.c.visible_at.is_(None))
VISIBLE = ~IN_UNFINISHED_IMPORT


def visible_by(position: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    """The SQL condition that an interaction was visible to a reader at this position."""
    arrived_later = _within_import(imports.c.visible_at.is_(None) | (imports.c.visible_at > position))
    return (interactions.c.position <= position) & ~arrived_later


def lock(connection: sa.Connection) -> None:
    """Keep every other writer of the log waiting until this transaction ends."""
    reserve(connection, 0)


def advance(connection: sa.Connection, count: int = 1) -> int:
    """Take positions for changes that this transaction makes visible, and return the last."""
    return int(connection.execute(_ADVANCE, {"count": count}).scalar_one())


def reserve(connection: sa.Connection, count: int) -> int:
    """Take positions for rows that readers are not to see yet, and return the last."""
    return int(connection.execute(_RESERVE, {"count": count}).scalar_one())


def current(connection: sa.Connection) -> int:
    """The position of the latest visible change."""
    return int(connection.execute(_CURRENT).scalar_one())


def latest(store: Store) -> int:
    """The position of the latest visible change, read in a transaction of its own."""
    with store.read() as connection:
        return current(connection)


def visible_ranges(connection: sa.Connection, after: int) -> list[tuple[int, int, int | None]]:
    """The interactions that have become visible since `after`, as ascending ranges of positions.

    Each is (first, last, arrival). `arrival` is when an import's rows appeared, and None for posted rows.
    """
    recent = sa.select(imports).where(imports.c.visible_at.is_(None) | (imports.c.visible_at > after))
    ranges: list[tuple[int, int, int | None]] = []
    start = after + 1
    for first, last, visible_at in connection.execute(recent.order_by(imports.c.first_position)):
        ranges.append((start, first - 1, None))
        if visible_at is not None:
            ranges.append((first, last, visible_at))
        start = max(start, last + 1)
    ranges.append((start, current(connection), None))
    return [(first, last, arrival) for first, last, arrival in ranges if first <= last]
