"""Reading and writing the records of items and users: titles, tags and availability."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import sqlalchemy as sa

from priora.data.catalogue import Item, User
from priora.store.database import Store, batches, chunked, upsert
from priora.store.interactions import log, positions
from priora.store.models import runs
from priora.store.tables import items, users

Entry = TypeVar("Entry", Item, User)
_TABLES = {Item: items, User: users}
_ENTRIES_AT_ONCE = 500  # each may have a thousand tags
_COMMON_TAGS = 2**14


def put(store: Store, kind: type[Entry], edits: Sequence[Mapping[str, Any]]) -> int:
    """Apply edits to items or users and return the log position. An omitted field stays; None clears it."""
    with store.write() as connection:
        return edit(connection, kind, edits)


def edit(connection: sa.Connection, kind: type[Entry], edits: Sequence[Mapping[str, Any]]) -> int:
    """As `put`, in the caller's transaction."""
    if not edits:
        return positions.current(connection)
    key, defaults, position = kind._fields[0], kind._field_defaults, positions.advance(connection)
    by_id: dict[str, dict[str, Any]] = {}
    for each in edits:
        by_id.setdefault(each[key], {}).update({n: defaults[n] if v is None else v for n, v in each.items()})
    for ids in chunked(list(by_id), _ENTRIES_AT_ONCE):
        stored = {e[0]: e for e in _select(connection, kind, ids) if not getattr(e, "deleted", False)}
        entries = (stored.get(id_, kind(id_))._replace(**by_id[id_]) for id_ in ids)
        upsert(connection, _TABLES[kind], [{**entry._asdict(), "position": position} for entry in entries])
    return position


def get(store: Store, kind: type[Entry], ids: Sequence[str]) -> list[Entry]:
    """The stored items or users with these IDs, deleted items included, in no particular order."""
    with store.read() as connection:
        return _select(connection, kind, ids)


def changed_after(connection: sa.Connection, kind: type[Entry], position: int) -> list[Entry]:
    """The items or users last written after a log position, in the order of writing."""
    table = _TABLES[kind]
    query = sa.select(*table.c[kind._fields]).where(table.c.position > position)
    rows = connection.execute(query.order_by(table.c.position, table.c[0]))
    shared = lru_cache(_COMMON_TAGS)(str)  # one object for a tag, however many records have it
    return [entry._replace(tags=list(map(shared, entry.tags))) for entry in map(kind._make, rows)]


def unchanged_after(connection: sa.Connection, kind: type[Entry], position: int) -> Iterator[Entry]:
    """Stream the items or users last written at or before a log position."""
    table = _TABLES[kind]
    query = sa.select(*table.c[kind._fields]).where(table.c.position <= position)
    return (kind(*row) for batch in batches(connection, query) for row in batch)


def delete_item(store: Store, item_id: str) -> tuple[log.Deleted, bool]:
    """Delete an item and its interactions, until it is put again. Also return whether it existed."""
    with store.write() as connection:
        deleted = log.purge(store, connection, item_id=item_id)
        had_record = any(not item.deleted for item in _select(connection, Item, [item_id]))
        upsert(connection, items, [{**Item(item_id, deleted=True)._asdict(), "position": deleted.position}])
    return deleted, had_record or deleted.interactions > 0


def erase_user(store: Store, user_id: str) -> log.Deleted:
    """Delete a user's record and interactions."""
    with store.write() as connection:
        deleted = log.purge(store, connection, user_id=user_id)
        connection.execute(users.delete().where(users.c.user_id == user_id))
        runs.forget_user(connection, user_id)
    return deleted


def _select(connection: sa.Connection, kind: type[Entry], ids: Sequence[str]) -> list[Entry]:
    table = _TABLES[kind]
    queries = (sa.select(*table.c[kind._fields]).where(table.c[0].in_(chunk)) for chunk in chunked(ids))
    return [kind(*row) for query in queries for row in connection.execute(query)]
