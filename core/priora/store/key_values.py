"""Small named JSON values that outlive a process, such as a source's cursor."""

from typing import Any

import sqlalchemy as sa

from priora import clock
from priora.store.database import Store, upsert
from priora.store.tables import key_values

SCHEDULER = "scheduler"
"""The key of the scheduler's status: cron, timezone, next_run_at, source_error and a heartbeat, seen_at."""
_HEARTBEAT_TIMEOUT = 60 * clock.SECOND


def get(store: Store, name: str) -> Any:
    """The value stored under this name, or None."""
    with store.read() as connection:
        return connection.scalar(sa.select(key_values.c.value).where(key_values.c.name == name))


def put(store: Store, name: str, value: Any) -> None:
    with store.write() as connection:
        upsert(connection, key_values, [{"name": name, "value": value}])


def scheduler_is_running(store: Store) -> bool:
    """Whether a scheduler has recorded a heartbeat in the last minute."""
    status = get(store, SCHEDULER)
    return status is not None and clock.now() - status["seen_at"] < _HEARTBEAT_TIMEOUT
