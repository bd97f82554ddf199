"""A test set that comes as a file of its own."""

from pathlib import Path

import numpy as np

from priora import clock
from priora.clock import NO_TIME
from priora.data.arrays import Mask
from priora.data.catalogue import Item, User
from priora.data.interactions import Events, Snapshot, Tags
from priora.data.vocabulary import Vocabulary, encode_ids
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
        message = f"the test file must be one that `priora import` reads with no flags: {error}"
        raise InvalidInput(message) from None
    if not rows:
        raise InvalidInput(f"{file} holds no interactions")
    stored = snapshot.events
    users, user_index = encode_ids((row.user_id for row in rows), snapshot.users)
    items, item_index = encode_ids((row.item_id for row in rows), snapshot.items)
    names, event_index = encode_ids((row.event or "" for row in rows), stored.event_names)
    rating = np.array([row.rating for row in rows], np.float32)
    timestamp = np.array([NO_TIME if row.timestamp is None else row.timestamp for row in rows], np.int64)
    test = Events(user_index, item_index, event_index, rating, np.minimum(timestamp, clock.now()), names)
    events = Events.concatenate([stored, test])
    tags = _tags(store, User, users), _tags(store, Item, items)
    whole = Snapshot(Vocabulary.of(users), Vocabulary.of(items), events, *tags)
    return whole, np.arange(len(events)) >= len(stored)


def _tags(store: Store, kind: type[Entry], ids: list[str]) -> Tags:
    by_id = {entry[0]: entry.tags for entry in catalogue.get(store, kind, ids)}
    return Tags.of(by_id.get(identifier, ()) for identifier in ids)
