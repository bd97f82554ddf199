"""What is known of items and users apart from their interactions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

from priora.data.catalogue import Item, User
from priora.store.database import Store, batches, in_pieces, upsert
from priora.store.interactions import log, positions
from priora.store.tables import items, users

Entry = TypeVar("Entry", Item, User)
_TABLES = {Item: items, User: users}


def put(store: Store, kind: type[Entry], edits: Sequence[Mapping[str, Any]]) -> int:
    """Merge edits in order and return the position. An omitted field stays, and None clears it."""
    key = kind._fields[0]
    with store.write() as connection:
        if not edits:
            return positions.current(connection)
        position = positions.advance(connection)
        stored = _select(connection, kind, list({edit[key] for edit in edits}))
        merged = {entry[0]: entry for entry in stored if not getattr(entry, "deleted", False)}
        for edit in edits:
            given = {
                name: kind._field_defaults[name] if value is None else value for name, value in edit.items()
            }
            merged[edit[key]] = merged.get(edit[key], kind(edit[key]))._replace(**given)
        upsert(
            connection,
            _TABLES[kind],
            [{**entry._asdict(), "position": position} for entry in merged.values()],
        )
    return position


def get(store: Store, kind: type[Entry], ids: Sequence[str]) -> list[Entry]:
    """Those that have a row, deleted items included, in no particular order."""
    with store.read() as connection:
        return _select(connection, kind, ids)


def changed_after(connection: sa.Connection, kind: type[Entry], position: int) -> list[Entry]:
    table = _TABLES[kind]
    query = sa.select(*table.c[kind._fields]).where(table.c.position > position)
    return [kind(*row) for row in connection.execute(query.order_by(table.c.position, table.c[0]))]


def unchanged_after(connection: sa.Connection, kind: type[Entry], position: int) -> Iterator[Entry]:
    table = _TABLES[kind]
    query = sa.select(*table.c[kind._fields]).where(table.c.position <= position)
    return (kind(*row) for batch in batches(connection, query) for row in batch)


def delete_item(store: Store, item_id: str) -> log.Deleted:
    """Delete an item and its interactions. It stays out of every answer until it is put again."""
    with store.write() as connection:
        deleted = log.forget(connection, item_id=item_id)
        upsert(connection, items, [{**Item(item_id, deleted=True)._asdict(), "position": deleted.position}])
    return deleted


def erase_user(store: Store, user_id: str) -> log.Deleted:
    with store.write() as connection:
        deleted = log.forget(connection, user_id=user_id)
        connection.execute(users.delete().where(users.c.user_id == user_id))
    return deleted


def _select(connection: sa.Connection, kind: type[Entry], ids: Sequence[str]) -> list[Entry]:
    table = _TABLES[kind]
    queries: Iterable[sa.Executable] = (
        sa.select(*table.c[kind._fields]).where(table.c[0].in_(piece)) for piece in in_pieces(ids)
    )
    return [kind(*row) for query in queries for row in connection.execute(query)]
