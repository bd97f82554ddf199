"""A test set that comes as a file of its own."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from priora.clock import NO_TIME
from priora.data.arrays import Ints, Mask
from priora.data.catalogue import Item, User
from priora.data.interactions import Events, Snapshot, Tags
from priora.data.vocabulary import Vocabulary
from priora.errors import InvalidInput
from priora.ingest.importing import read_interactions
from priora.store import catalogue
from priora.store.catalogue import Entry
from priora.store.database import Store


def append(store: Store, snapshot: Snapshot, file: Path) -> tuple[Snapshot, Mask]:
    """The snapshot with the file's interactions at its end, and which events those are. Nothing is stored."""
    try:
        rows = list(read_interactions(file))
    except InvalidInput as error:
        raise InvalidInput(
            f"the test file must be one that `priora import` reads with no flags: {error}"
        ) from None
    if not rows:
        raise InvalidInput(f"{file} holds no interactions")
    stored = snapshot.events
    users, user_index = _extended(snapshot.users, (row.user_id for row in rows))
    items, item_index = _extended(snapshot.items, (row.item_id for row in rows))
    names, event_index = _extended(stored.event_names, (row.event or "" for row in rows))
    events = Events(
        np.append(stored.user_index, user_index),
        np.append(stored.item_index, item_index),
        np.append(stored.event_index, event_index),
        np.append(stored.rating, np.array([row.rating for row in rows], np.float32)),
        np.append(stored.timestamp, [NO_TIME if row.timestamp is None else row.timestamp for row in rows]),
        names,
    )
    tags = _tags(store, User, users), _tags(store, Item, items)
    whole = Snapshot(Vocabulary.of(users), Vocabulary.of(items), events, *tags)
    return whole, np.arange(len(events)) >= len(stored)


def _extended(known: Iterable[str], more: Iterable[str]) -> tuple[list[str], Ints]:
    """The known IDs followed by the new ones, and the number of each of `more`."""
    numbers = {identifier: number for number, identifier in enumerate(known)}
    index = np.fromiter((numbers.setdefault(identifier, len(numbers)) for identifier in more), np.int32)
    return list(numbers), index


def _tags(store: Store, kind: type[Entry], ids: list[str]) -> Tags:
    by_id = {entry[0]: entry.tags for entry in catalogue.get(store, kind, ids)}
    return Tags.of(by_id.get(identifier, ()) for identifier in ids)
