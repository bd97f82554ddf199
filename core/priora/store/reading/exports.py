"""Everything of one kind that the store holds, as of one moment."""

from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from priora.store.database import Store, batches
from priora.store.interactions import positions
from priora.store.tables import interactions, items, users


def read_all(store: Store, kind: str, columns: Sequence[str]) -> Iterator[Sequence[Any]]:
    """Interactions in the log's order, or items or users in the order of their IDs."""
    with store.read() as connection:
        if kind == "interactions":
            for batch in interaction_batches(connection, columns):
                yield from batch
        else:
            table, kept = (items, ~items.c.deleted) if kind == "items" else (users, sa.true())
            query = sa.select(*table.c[tuple(columns)]).where(kept).order_by(table.c[0])
            for batch in batches(connection, query):
                yield from batch


def interaction_batches(
    connection: sa.Connection, columns: Sequence[str]
) -> Iterator[Sequence[Sequence[Any]]]:
    query = sa.select(*interactions.c[tuple(columns)]).order_by(interactions.c.position)
    for first, last, _ in positions.visible_ranges(connection, 0):
        yield from batches(connection, query.where(interactions.c.position.between(first, last)))
