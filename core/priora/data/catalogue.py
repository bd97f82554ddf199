"""The catalogue records of items and users: what is stored apart from their interactions."""

from collections.abc import Sequence
from typing import NamedTuple


class Item(NamedTuple):
    item_id: str
    title: str | None = None
    tags: Sequence[str] = ()
    hidden: bool = False
    expires_at: int | None = None
    deleted: bool = False


class User(NamedTuple):
    user_id: str
    tags: Sequence[str] = ()
