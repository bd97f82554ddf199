"""Reading and writing the records of items and users: titles, tags and availability."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

from priora.data.catalogue import Item, User
from priora.store.database import Store, batches, chunked, upsert
from priora.store.interactions import log, positions
from priora.store.tables import items, users

Entry = TypeVar("Entry", Item, User)
_TABLES = {Item: items, User: users}


def put(store: Store, kind: type[Entry], edits: Sequence[Mapping[str, Any]]) -> int:
    """Apply edits to items or users and return the log position. An omitted field stays; None clears it."""
    key, defaults = kind._fields[0], kind._field_defaults
    with store.write() as connection:
        if not edits:
            return positions.current(connection)
        position = positions.advance(connection)
        stored = _select(connection, kind, list({edit[key] for edit in edits}))
        merged = {entry[0]: entry for entry in stored if not getattr(entry, "deleted", False)}
        for edit in edits:
            given = {name: defaults[name] if value is None else value for name, value in edit.items()}
            merged[edit[key]] = merged.get(edit[key], kind(edit[key]))._replace(**given)
        rows = [{**entry._asdict(), "position": position} for entry in merged.values()]
        upsert(connection, _TABLES[kind], rows)
    return position


def get(store: Store, kind: type[Entry], ids: Sequence[str]) -> list[Entry]:
    """The stored items or users with these IDs, deleted items included, in no particular order."""
    with store.read() as connection:
        return _select(connection, kind, ids)


def changed_after(connection: sa.Connection, kind: type[Entry], position: int) -> list[Entry]:
    """The items or users last written after a log position, in the order of writing."""
    table = _TABLES[kind]
    query = sa.select(*table.c[kind._fields]).where(table.c.position > position)
    return [kind(*row) for row in connection.execute(query.order_by(table.c.position, table.c[0]))]


def unchanged_after(connection: sa.Connection, kind: type[Entry], position: int) -> Iterator[Entry]:
    """Stream the items or users last written at or before a log position."""
    table = _TABLES[kind]
    query = sa.select(*table.c[kind._fields]).where(table.c.position <= position)
    return (kind(*row) for batch in batches(connection, query) for row in batch)


def delete_item(store: Store, item_id: str) -> log.Deleted:
    """Delete an item and its interactions. It stays out of every answer until it is put again."""
    with store.write() as connection:
        deleted = log.purge(connection, item_id=item_id)
        upsert(connection, items, [{**Item(item_id, deleted=True)._asdict(), "position": deleted.position}])
    return deleted


def erase_user(store: Store, user_id: str) -> log.Deleted:
    """Delete a user's record and interactions."""
    with store.write() as connection:
        deleted = log.purge(connection, user_id=user_id)
        connection.execute(users.delete().where(users.c.user_id == user_id))
    return deleted


def _select(connection: sa.Connection, kind: type[Entry], ids: Sequence[str]) -> list[Entry]:
    table = _TABLES[kind]
    queries = (sa.select(*table.c[kind._fields]).where(table.c[0].in_(chunk)) for chunk in chunked(ids))
    return [kind(*row) for query in queries for row in connection.execute(query)]
