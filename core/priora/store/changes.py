"""Reading the log: all of it for a trainer, or its tail for a worker."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from priora.clock import NO_TIME
from priora.model.arrays import Ints
from priora.model.interactions import Events, Snapshot, Tags
from priora.model.vocabulary import Vocabulary
from priora.store import catalogue, positions
from priora.store.catalogue import Item, User
from priora.store.database import Store
from priora.store.tables import deletions, interactions

_POSITIONS_PER_QUERY = 100_000
_ROWS = sa.select(
    interactions.c.user_id,
    interactions.c.item_id,
    sa.func.coalesce(interactions.c.event, ""),
    interactions.c.rating,
    sa.func.coalesce(interactions.c.timestamp, sa.literal(NO_TIME, sa.BigInteger)),
    interactions.c.position,
).order_by(interactions.c.position)
_RANGE = _ROWS.where(interactions.c.position.between(sa.bindparam("first"), sa.bindparam("last")))
_DELETIONS = (
    sa.select(deletions).where(deletions.c.position > sa.bindparam("after")).order_by(deletions.c.position)
)


class Deletion(NamedTuple):
    """A user alone was erased, an item alone was deleted, and a pair lost some of its interactions."""

    position: int
    user_id: str | None
    item_id: str | None


@dataclass(frozen=True, eq=False)
class Changes:
    """To bring a copy up to `position`, drop whatever each deletion matches, then add the rest.

    The events of a deleted pair that survive are among `events` again.
    """

    position: int
    deletions: Sequence[Deletion]
    user_ids: list[str]  # what `events.user_index` points into
    item_ids: list[str]
    events: Events
    arrival: Ints
    items: Sequence[Item]
    users: Sequence[User]


def read_changes(store: Store, after: int, catalogue_after: int | None = None) -> Changes | None:
    """What has happened since a position, or None if nothing has. The catalogue can be read from another."""
    catalogue_after = after if catalogue_after is None else catalogue_after
    with store.read() as connection:
        position = positions.current(connection)
        if position <= min(after, catalogue_after):
            return None
        return _read(connection, position, after, catalogue_after)


def read_snapshot(store: Store) -> Snapshot:
    with store.read() as connection:
        everything = _read(connection, positions.current(connection), 0, 0)
    user_tags = {user.user_id: user.tags for user in everything.users}
    item_tags = {item.item_id: item.tags for item in everything.items}
    return Snapshot(
        Vocabulary.of(everything.user_ids),
        Vocabulary.of(everything.item_ids),
        everything.events,
        Tags.of(user_tags.get(user_id, ()) for user_id in everything.user_ids),
        Tags.of(item_tags.get(item_id, ()) for item_id in everything.item_ids),
        everything.position,
        everything.arrival,
    )


def _read(connection: sa.Connection, position: int, after: int, catalogue_after: int) -> Changes:
    deleted = [Deletion(*row) for row in connection.execute(_DELETIONS, {"after": after})] if after else []
    ranges = positions.visible_ranges(connection, after)
    survivors = _survivors(connection, after, ranges) if any(d.user_id and d.item_id for d in deleted) else []
    columns = _Columns(len(survivors) + sum(last - first + 1 for first, last, _ in ranges))
    columns.add(survivors, None)
    for first, last, arrival in _in_steps(ranges):
        columns.add(connection.execute(_RANGE, {"first": first, "last": last}).all(), arrival)
    return Changes(
        position,
        deleted,
        list(columns.users),
        list(columns.items),
        *columns.finish(),
        catalogue.changed_after(connection, Item, catalogue_after),
        catalogue.changed_after(connection, User, catalogue_after),
    )


def _survivors(
    connection: sa.Connection, after: int, ranges: Sequence[tuple[int, int, int | None]]
) -> list[Sequence[Any]]:
    """The rows that the reader already had, of the pairs that it is about to drop."""
    pairs = sa.select(deletions.c.user_id, deletions.c.item_id).where(deletions.c.position > after)
    query = _ROWS.where(
        sa.tuple_(interactions.c.user_id, interactions.c.item_id).in_(pairs), positions.VISIBLE
    )
    rows = connection.execute(query)
    return [row for row in rows if not any(first <= row.position <= last for first, last, _ in ranges)]


def _in_steps(ranges: Sequence[tuple[int, int, int | None]]) -> Iterator[tuple[int, int, int | None]]:
    for first, last, arrival in ranges:
        for start in range(first, last + 1, _POSITIONS_PER_QUERY):
            yield start, min(last, start + _POSITIONS_PER_QUERY - 1), arrival


class _Columns:
    """Arrays that fill as rows arrive. Spare capacity is never touched, so it takes no memory."""

    def __init__(self, capacity: int) -> None:
        self.users, self.items, self.names = (defaultdict[str, int](count().__next__) for _ in range(3))
        kinds = np.int32, np.int32, np.int32, np.float32, np.int64, np.int64
        self.arrays: list[np.ndarray] = [np.empty(capacity, kind) for kind in kinds]
        self.size = 0

    def add(self, rows: Sequence[Sequence[Any]], arrival: int | None) -> None:
        if not rows:
            return
        user_ids, item_ids, names, ratings, timestamps, stored_at = zip(*rows, strict=True)
        values = (
            list(map(self.users.__getitem__, user_ids)),
            list(map(self.items.__getitem__, item_ids)),
            list(map(self.names.__getitem__, names)),
            ratings,
            timestamps,
            stored_at if arrival is None else arrival,
        )
        for array, column in zip(self.arrays, values, strict=True):
            array[self.size : self.size + len(rows)] = column
        self.size += len(rows)

    def finish(self) -> tuple[Events, Ints]:
        user_index, item_index, event_index, rating, timestamp, arrival = (
            a[: self.size] for a in self.arrays
        )
        return Events(user_index, item_index, event_index, rating, timestamp, list(self.names)), arrival
