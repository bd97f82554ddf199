"""What has happened in the log since some position."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from priora.data.arrays import Ints
from priora.data.catalogue import Item, User
from priora.data.interactions import Events


class Deletion(NamedTuple):
    """A user alone was erased, an item alone was deleted, and a pair lost some of its interactions."""

    position: int
    user_id: str | None
    item_id: str | None


@dataclass(frozen=True, eq=False)
class Changes:
    """To bring a copy up to `position`, drop whatever each deletion matches, then add the rest.

    The events of a deleted pair that survive are among `events` again.
    """

    position: int
    deletions: Sequence[Deletion]
    user_ids: list[str]  # what `events.user_index` points into
    item_ids: list[str]
    events: Events
    arrival: Ints
    items: Sequence[Item]
    users: Sequence[User]
