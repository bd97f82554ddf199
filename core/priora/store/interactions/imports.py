"""Storing many interactions at once, beside a live service.

An import reserves a range of positions, fills it in short transactions, and becomes visible with one last
marker. There is one importer at a time, who first clears what an interrupted one left.
"""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import sqlalchemy as sa

from priora.errors import Conflict
from priora.store import leases
from priora.store.database import Store
from priora.store.interactions import positions
from priora.store.interactions.inserts import Row, insert_many
from priora.store.tables import imports, interactions

CONTENT = ("user_id", "item_id", "event", "rating", "timestamp")

_LEASE = "importer"
_SECONDS_PER_TRANSACTION = 0.1
# A writer that waits for SQLite looks at least this often for its first tenth of a second.
_PAUSE_SECONDS = 0.026
_FEWEST_ROWS, _MOST_ROWS = 2_000, 100_000


class Pace:
    """Keeps a long job's transactions short, and leaves the service's writers a turn between them."""

    def __init__(self, store: Store, lease: leases.Lease) -> None:
        self.store, self.lease = store, lease
        self.rows = 5 * _FEWEST_ROWS
        self._released = 0.0

    @contextmanager
    def turn(self) -> Iterator[sa.Connection]:
        """A transaction for about `self.rows` rows."""
        self.pause()
        with self.store.write() as connection:
            began = time.monotonic()
            self.lease.confirm(connection)
            yield connection
            fitting = self.rows * min(_SECONDS_PER_TRANSACTION / (time.monotonic() - began + 1e-3), 2)
        self.rows = min(max(int(fitting), _FEWEST_ROWS), _MOST_ROWS)
        self.release()

    def pause(self) -> None:
        if self.store.is_sqlite:
            time.sleep(max(0, self._released + _PAUSE_SECONDS - time.monotonic()))

    def release(self) -> None:
        self._released = time.monotonic()


@contextmanager
def importer(store: Store, on_wait: Callable[[], None]) -> Iterator[Pace]:
    """Become the only importer, after any other has finished."""
    with ExitStack() as stack:
        lease, waited = None, False
        while lease is None:
            try:
                lease = stack.enter_context(leases.hold(store, _LEASE))
            except Conflict:
                if not waited:
                    on_wait()
                waited = True
                time.sleep(0.5)
        pace = Pace(store, lease)
        _clear_unfinished(pace)
        yield pace


def is_empty(store: Store) -> bool:
    with store.read() as connection:
        return connection.scalar(sa.select(interactions.c.position).limit(1)) is None


def stored_content(
    store: Store, user_ids: Iterable[Sequence[str]], period: tuple[int, int] | None, timeless: bool
) -> Iterator[Row]:
    """The CONTENT of these users' rows that have no event_id, and a time in the period or, if asked, none."""
    rows = sa.select(*interactions.c[CONTENT]).where(
        interactions.c.user_id.in_(sa.bindparam("users", expanding=True)), interactions.c.event_id.is_(None)
    )
    queries = [rows.where(interactions.c.timestamp.between(*period))] if period else []
    queries += [rows.where(interactions.c.timestamp.is_(None))] if timeless else []
    for users in user_ids:
        with store.read() as connection:
            if not store.is_sqlite:  # just after an import, its statistics would have it scan for each batch
                connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
            for query in queries:
                yield from connection.execute(query.execution_options(yield_per=_MOST_ROWS), {"users": users})


def reserve(pace: Pace, count: int) -> int:
    """Begin an import of at most this many rows, and return its first position."""
    with pace.store.write() as connection:
        pace.lease.confirm(connection)
        last = positions.reserve(connection, count)
        connection.execute(imports.insert().values(first_position=last - count + 1, last_position=last))
    return last - count + 1


def add(pace: Pace, columns: Sequence[str], rows: Sequence[Row]) -> int:
    """Store rows at reserved positions, but for those whose event_id is stored, and return how many."""
    with pace.turn() as connection:
        if "event_id" in columns:
            rows = _without_stored_events(connection, rows, columns.index("event_id"))
        insert_many(connection, columns, rows)
    return len(rows)


def finish(pace: Pace, first: int, added: int) -> None:
    """An import that added nothing leaves the log's position alone, so that no retraining follows."""
    ours = imports.c.first_position == first
    with pace.store.write() as connection:
        pace.lease.confirm(connection)
        if added:
            connection.execute(imports.update().where(ours).values(visible_at=positions.advance(connection)))
        else:
            connection.execute(imports.delete().where(ours))


def _without_stored_events(connection: sa.Connection, rows: Sequence[Row], at: int) -> Sequence[Row]:
    positions.lock(connection)  # or a post could store one of them between this look and the insert
    # One parameter for all, and one probe of the index for each, whatever the planner knows of the table.
    each = (
        "json_each(:ids)" if connection.dialect.name == "sqlite" else "json_array_elements_text(:ids ::json)"
    )
    query = f"SELECT value FROM {each} WHERE (SELECT 1 FROM {interactions.name} WHERE event_id = value) = 1"
    stored = set(connection.scalars(sa.text(query), {"ids": json.dumps([row[at] for row in rows])}))
    return [row for row in rows if row[at] not in stored]


def _clear_unfinished(pace: Pace) -> None:
    with pace.store.read() as connection:
        unfinished = connection.execute(imports.select().where(imports.c.visible_at.is_(None))).all()
    for first, last, _ in unfinished:
        start = first
        while start <= last:
            with pace.turn() as connection:
                stop = min(start + pace.rows - 1, last)
                connection.execute(interactions.delete().where(interactions.c.position.between(start, stop)))
                after = sa.select(sa.func.min(interactions.c.position)).where(interactions.c.position > stop)
                start = connection.scalar(after) or last + 1
        finish(pace, first, added=0)
