"""Small values that outlive a process, such as a source's cursor."""

from typing import Any

import sqlalchemy as sa

from priora.store.database import Store, upsert
from priora.store.tables import notes

SCHEDULER = "scheduler"
"""{"cron", "timezone", "next_run_at", "seen_at", "source_errors"}. A running scheduler renews it every few seconds."""


def get(store: Store, name: str) -> Any:
    """None if it has never been put."""
    with store.read() as connection:
        return connection.scalar(sa.select(notes.c.value).where(notes.c.name == name))


def put(store: Store, name: str, value: Any) -> None:
    with store.write() as connection:
        upsert(connection, notes, [{"name": name, "value": value}])
