"""Small values that outlive a process, such as a source's cursor."""

from typing import Any

import sqlalchemy as sa

from priora import clock
from priora.store.database import Store, upsert
from priora.store.tables import notes

SCHEDULER = "scheduler"
"""Has cron, timezone, next_run_at, source_error and seen_at, which is renewed every few seconds."""
_SILENCE = 60 * clock.SECOND


def get(store: Store, name: str) -> Any:
    """None if it has never been put."""
    with store.read() as connection:
        return connection.scalar(sa.select(notes.c.value).where(notes.c.name == name))


def put(store: Store, name: str, value: Any) -> None:
    with store.write() as connection:
        upsert(connection, notes, [{"name": name, "value": value}])


def scheduler_is_running(store: Store) -> bool:
    note = get(store, SCHEDULER)
    return note is not None and clock.now() - note["seen_at"] < _SILENCE
