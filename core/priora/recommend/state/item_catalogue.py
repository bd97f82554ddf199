"""The items: their indices, what the catalogue says of them, and which can be recommended now."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from priora import clock
from priora.data.arrays import Floats, Ints, with_room
from priora.data.catalogue import Item
from priora.recommend.cursor import fingerprint
from priora.recommend.state.item_records import Entries
from priora.scoring.factor_model import Side

_NEVER, _FOREVER = 0, np.iinfo(np.int64).max


class Stock(NamedTuple):
    """Of the first `size` items, those that no list may hold until the next expiry or edit."""

    size: int
    unavailable: Ints
    revision: int
    good_until: int


class Shelf:
    """An item's index is its row in the model. New items, which the model was not trained on, come after.

    Deleting an item retires its index, so one that comes back is new.
    """

    def __init__(self, trained: Side) -> None:
        self.trained = self.size = len(trained.ids)
        self.retired = np.zeros(self.size, bool)
        self.popularity: Floats = np.log1p(trained.counts, dtype=np.float32)
        self.new_fingerprints: Ints = np.zeros(0, np.int64)
        self.entries = Entries()
        self._ids = trained.ids
        self._new_ids: list[str] = []
        self._new: dict[str, int] = {}
        self._audience = trained.counts.astype(np.int32)
        self._deleted: set[str] = set()
        self._tag_arrays: dict[str, tuple[int, Ints]] = {}
        self._available_until = np.full(self.size, _FOREVER)
        self._revision = 0
        self._stock = Stock(0, np.empty(0, np.intp), -1, _NEVER)

    def find(self, item_id: str) -> int | None:
        index = self._new.get(item_id)
        index = self._ids.row(item_id) if index is None else index
        return None if index is None or self.retired[index] else index

    def find_all(self, item_ids: Iterable[str]) -> Ints:
        """Unknown IDs are left out."""
        return np.array([index for index in map(self.find, item_ids) if index is not None], np.intp)

    def find_fingerprints(self, fingerprints: Sequence[int]) -> Ints:
        wanted, ids = np.array(fingerprints, np.int64), self._ids
        hashes = (wanted >> 16).astype(np.uint32)
        spans = zip(ids.hashes.searchsorted(hashes), ids.hashes.searchsorted(hashes, "right"), strict=True)
        trained = [
            row
            for sought, (start, stop) in zip(fingerprints, spans, strict=True)
            for row in ids.hashed_rows[start:stop].tolist()
            if fingerprint(ids[row]) == sought
        ]
        new = np.isin(self.new_fingerprints[: self.size - self.trained], wanted).nonzero()[0]
        return np.concatenate([np.array(trained, np.intp), self.trained + new])

    def item_id(self, index: int) -> str:
        return self._ids[index] if index < self.trained else self._new_ids[index - self.trained]

    def title(self, index: int | None) -> str | None:
        return None if index is None else self.entries.title(index)

    def tagged(self, tag: str) -> Ints:
        revision, cached = self._revision, self._tag_arrays.get(tag)
        if cached is not None and cached[0] == revision:
            return cached[1]
        if len(members := self.entries.tagged(tag)):
            self._tag_arrays[tag] = revision, members
        return members

    def is_deleted(self, item_id: str) -> bool:
        return item_id in self._deleted

    def is_available(self, index: int | None) -> bool:
        return index is not None and bool(self._available_until[index] > clock.now())

    def stock(self) -> Stock:
        stock, revision, now = self._stock, self._revision, clock.now()
        if stock.revision != revision or stock.good_until <= now:
            size = self.size
            until = self._available_until[:size].copy()
            gone = until <= now
            good_until = int(until.min(initial=_FOREVER, where=~gone))
            stock = self._stock = Stock(size, gone.nonzero()[0], revision, good_until)
        return stock

    def add(self, item_id: str) -> int:
        """The item's index. One that gets it now is unavailable until it is offered."""
        if (index := self.find(item_id)) is not None:
            return index
        index = self.size
        self.retired = with_room(self.retired, index + 1)
        self.popularity = with_room(self.popularity, index + 1)
        self._audience = with_room(self._audience, index + 1)
        self._available_until = with_room(self._available_until, index + 1)
        self.new_fingerprints = with_room(self.new_fingerprints, index + 1 - self.trained)
        self.new_fingerprints[index - self.trained] = fingerprint(item_id)
        self._new_ids.append(item_id)
        self.size += 1
        self._new[item_id] = index
        return index

    def retire(self, item_id: str) -> None:
        if (index := self.find(item_id)) is not None:
            self.retired[index] = True
            self._file(index, None)
            self.offer(index, has_events=False)

    def put(self, item: Item) -> int | None:
        """Take a row of the catalogue, and return the index that is then to be offered, if there is one."""
        if item.deleted:
            self._deleted.add(item.item_id)
            return self.find(item.item_id)
        self._deleted.discard(item.item_id)
        index = self.add(item.item_id)
        self._file(index, item)
        return index

    def offer(self, index: int, has_events: bool) -> None:
        """Make an item as available as its entry says. Without an entry, it exists by its events."""
        if (entry := self.entries.terms(index)) is None:
            until = _FOREVER if has_events and self.item_id(index) not in self._deleted else _NEVER
        else:
            until = _NEVER if entry.hidden else _FOREVER if entry.expires_at is None else entry.expires_at
        if self._available_until[index] != until:
            self._available_until[index] = until
            self._revision += 1

    def count(self, lost: Ints, gained: Ints) -> None:
        """Each index is one user fewer, or one more, who has taken the item up."""
        np.subtract.at(self._audience, lost, np.int32(1))
        np.add.at(self._audience, gained, np.int32(1))
        for changed in (lost, gained):
            self.popularity[changed] = np.log1p(self._audience[changed], dtype=np.float32)

    def _file(self, index: int, item: Item | None) -> None:
        self.entries.file(index, item)
        self._revision += 1
