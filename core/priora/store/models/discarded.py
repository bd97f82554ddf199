"""Deleting the model files that no version needs. They may hold erased users, so a failure is remembered."""

from collections.abc import Iterable

import sqlalchemy as sa

from priora.errors import ModelStoreUnavailable
from priora.store.database import Store, insert
from priora.store.tables import discarded


def add(connection: sa.Connection, directories: Iterable[str]) -> None:
    """Mark directories for `delete_files`, in the transaction that makes them unneeded."""
    if rows := [{"directory": directory} for directory in directories]:
        connection.execute(insert(connection, discarded).on_conflict_do_nothing(), rows)


def pending(store: Store) -> dict[str, str | None]:
    """The directories that are still to be deleted, each with the error of its last try."""
    with store.read() as connection:
        return dict(connection.execute(discarded.select().order_by(discarded.c.directory)).all())


def delete_files(store: Store) -> None:
    """Delete the marked directories. At a failure, record it and raise; the next call tries again."""
    # Those that have failed come last, so that one that always does cannot keep the others.
    for directory, _ in sorted(pending(store).items(), key=lambda entry: entry[1] is not None):
        row = discarded.c.directory == directory
        try:
            store.files.remove(directory)
        except ModelStoreUnavailable as error:
            with store.write() as connection:
                connection.execute(discarded.update().where(row).values(error=str(error)))
            raise
        with store.write() as connection:
            connection.execute(discarded.delete().where(row))
