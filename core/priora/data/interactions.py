"""Interactions and tags as columns: the snapshot that a trainer reads, and a model's history."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Generic, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from priora.data.arrays import (
    Floats,
    Ints,
    Mask,
    grouping_order,
    is_ascending,
    offsets,
    pair_keys,
    take_groups,
)
from priora.data.content import Content
from priora.data.paging import paged_runs
from priora.data.saved_state import SavedState
from priora.data.vocabulary import Vocabulary

_FEW_NAMES = 64

# The types of a snapshot's events, and of its other columns. On a cluster, they are references to those.
Rows = TypeVar("Rows", covariant=True)
Column = TypeVar("Column", covariant=True)


class Interaction(NamedTuple):
    user_id: str
    item_id: str
    event: str | None = None
    rating: float | None = None
    timestamp: int | None = None
    event_id: str | None = None
    weight: float | None = None  # multiplies that of its event
    recommendation_id: str | None = None  # of the list that led to it


@dataclass(frozen=True, eq=False)
class Events:
    """Interactions as columns. Each user's rows are in the order in which they were stored."""

    user_index: Ints  # int32
    item_index: Ints  # int32
    event_index: Ints  # int8 or int32, into `event_names`
    rating: Floats  # float32; NaN where there is none
    timestamp: Ints  # int64; never after the event's arrival; NO_TIME where there is none
    event_names: Sequence[str]  # "" stands for no event name
    weight: Floats | None = None  # float32; 1 where there is none; no array until some event has one

    def __len__(self) -> int:
        return len(self.user_index)

    @property
    def columns(self) -> tuple[Ints, Ints, Ints, Floats, Ints]:
        """Those that all events have, which the weight is not."""
        return self.user_index, self.item_index, self.event_index, self.rating, self.timestamp

    def pairs(self) -> Ints:
        """The `pair_keys` of each event's user and item."""
        return pair_keys(self.user_index, self.item_index)

    def user_runs(self, length: int) -> list[slice]:
        """The rows, in runs of about this length that split no user. Unless they are grouped, in one run."""
        users = self.user_index
        is_grouped = len(users) and is_ascending(users)
        starts = np.unique(users.searchsorted(users[::length])).tolist() if is_grouped else [0]
        return [slice(start, stop) for start, stop in pairwise([*starts, len(users)])]

    def by_name(self, value_of: Callable[[str], Any], dtype: type) -> np.ndarray:
        """A value for each event, from its name. A user's few events may share a log's thousands of names."""
        names, index = self.event_names, self.event_index
        if len(names) == 1:
            return np.full(len(index), value_of(names[0]), dtype)
        if len(names) > max(len(index), _FEW_NAMES):
            used, index = np.unique(index, return_inverse=True)
            names = [names[number] for number in used.tolist()]
        return np.array([value_of(name) for name in names], dtype)[index]

    def take(self, rows: Ints | Mask | slice) -> "Events":
        user, item, event, rating, timestamp = self.columns
        names, weight = self.event_names, None if self.weight is None else self.weight[rows]
        return Events(user[rows], item[rows], event[rows], rating[rows], timestamp[rows], names, weight)

    def unless_weightless(self, chosen: Mask) -> Mask:
        """The chosen events, less those whose own weight is 0."""
        return chosen if self.weight is None else chosen & (self.weight > 0)

    @classmethod
    def concatenate(cls, parts: Sequence["Events"]) -> "Events":
        """The parts end to end. Each part's event names must begin with those of the part before it."""
        columns = zip(*(part.columns for part in parts), strict=True)
        user, item, event, rating, timestamp = map(np.concatenate, columns)
        return cls(user, item, event, rating, timestamp, parts[-1].event_names, joined_weights(parts))


def weight_column(weights: Sequence[float | None]) -> Floats | None:
    """Interactions' weights as `Events` hold them."""
    if weights.count(None) == len(weights):
        return None
    return np.array([1 if weight is None else weight for weight in weights], np.float32)


def joined_weights(parts: Sequence[Events]) -> Floats | None:
    """The parts' weights end to end, if any has them."""
    if all(part.weight is None for part in parts):
        return None
    return np.concatenate([np.ones(len(p), np.float32) if p.weight is None else p.weight for p in parts])


@dataclass(frozen=True, eq=False)
class Tags:
    """The tags of each user or item: row r has `tag_index[indptr[r]:indptr[r + 1]]`."""

    names: Vocabulary
    indptr: Ints  # int64
    tag_index: Ints  # int32

    @classmethod
    def of(cls, tags_by_row: Iterable[Iterable[str]]) -> "Tags":
        names: dict[str, int] = {}
        rows = [sorted({names.setdefault(tag, len(names)) for tag in tags}) for tags in tags_by_row]
        tag_index = np.fromiter((tag for row in rows for tag in row), np.int32)
        return cls(Vocabulary.of(names), offsets(np.fromiter(map(len, rows), np.int64)), tag_index)

    @classmethod
    def none(cls, rows: int) -> "Tags":
        return cls(Vocabulary.of(), np.zeros(rows + 1, np.int64), np.empty(0, np.int32))

    def __getitem__(self, row: int) -> list[str]:
        return [self.names[tag] for tag in self.tag_index[self.indptr[row] : self.indptr[row + 1]]]

    def take(self, rows: Ints) -> "Tags":
        indptr, source = take_groups(self.indptr, rows)
        return replace(self, indptr=indptr, tag_index=self.tag_index[source])

    def shared(self) -> "Tags":
        """Without the tags that only one row has. Their weights would only repeat that row's factors."""
        kept = (np.bincount(self.tag_index) > 1)[self.tag_index]
        return replace(self, indptr=offsets(kept)[self.indptr], tag_index=self.tag_index[kept])


@dataclass(frozen=True, eq=False)
class SentItems(Generic[Column]):
    """The item IDs under which a snapshot's events were sent, where some count as another item's."""

    aliases: Vocabulary  # those that have an event
    owners: Ints  # int32: each one's row in the snapshot's items
    item_index: Column  # int32: for each event, a row in the snapshot's items followed by the aliases


@dataclass(frozen=True, eq=False)
class BaseSnapshot(Generic[Rows, Column]):
    """Everything stored up to one position of the log. An alias's events are its item's."""

    users: Vocabulary
    items: Vocabulary
    events: Rows
    user_tags: Tags
    item_tags: Tags
    position: int = 0
    arrival: Column | None = None  # the position at which each event became visible; None outside a store
    fingerprint: int | None = None  # of the log at `position`
    item_content: Content | None = None  # None if the items have no more than their tags
    sent: SentItems[Column] | None = None  # of the events as they were read from a store

    @cached_property
    def content(self) -> Content | None:
        """The items' content, be it only their tags. None if no item has any."""
        return content_or_tags(self.item_content, self.item_tags)

    @property
    def sent_index(self) -> Column | None:
        return None if self.sent is None else self.sent.item_index

    def with_columns(self, events: Any, arrival: Any, sent_index: Any) -> "BaseSnapshot[Any, Any]":
        """The same snapshot, with all that has a row for each event in another place."""
        sent = self.sent and replace(self.sent, item_index=sent_index)
        return replace(self, events=events, arrival=arrival, sent=sent)

    def with_items(self, rows: Ints) -> Self:
        """The snapshot with only these items' IDs, tags and content. Its events are not renumbered."""
        content = None if self.content is None else self.content.take(rows)
        return replace(
            self, items=self.items.take(rows), item_tags=self.item_tags.take(rows), item_content=content
        )


Snapshot: TypeAlias = BaseSnapshot[Events, Ints]
"""A snapshot whose events are in this process."""


def content_or_tags(content: Content | None, tags: Tags) -> Content | None:
    if content is None and len(tags.tag_index):
        content = Content.of_tags(tags[row] for row in range(len(tags.indptr) - 1))
    return None if content is None or content.is_empty else content


@dataclass(frozen=True, eq=False)
class History:
    """A snapshot's events grouped by user. It is saved with a model, so a worker reads only later writes."""

    users: Vocabulary
    items: Vocabulary
    indptr: Ints
    events: Events
    sent: SentItems[Ints] | None = None
    trends: SavedState | None = None  # of the events, if they have been counted. It is not saved with them

    @classmethod
    def of(cls, snapshot: Snapshot) -> "History":
        events, counts, is_grouped = snapshot.events, np.zeros(len(snapshot.users), np.int64), True
        for rows in paged_runs(events.user_index):
            np.add.at(counts, events.user_index[rows], 1)
            is_grouped &= is_ascending(events.user_index[rows.start : rows.stop + 1])
        events = events if is_grouped else events.take(grouping_order(events.user_index))
        return cls(snapshot.users, snapshot.items, offsets(counts), events)

    def as_sent(self) -> "History":
        """The same events, with aliases as items of their own."""
        if self.sent is None:
            return self
        events = replace(self.events, item_index=self.sent.item_index)
        return History(self.users, self.items.extended(self.sent.aliases), self.indptr, events)


def catalogue_indices(items: Vocabulary, trained: Vocabulary) -> Ints:
    """Each item's index in a catalogue that has the `trained` items first, and then the rest in order."""
    if np.array_equal(items.starts, trained.starts) and np.array_equal(items.text, trained.text):
        return np.arange(len(trained), dtype=np.int32)
    index = trained.rows(items)
    index[index < 0] = len(trained) + np.arange(np.count_nonzero(index < 0))
    return index
