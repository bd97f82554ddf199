"""What a served model knows of the data, gathered when it is first asked for and then kept current."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from typing_extensions import TypedDict

from priora.data.catalogue import Item
from priora.recommend.answers import documented
from priora.recommend.state.serving_model import Knowledge
from priora.store import catalogue
from priora.store.database import Store
from priora_service.dashboard.counts import Census
from priora_service.dashboard.search_index import Directory


@documented(user_id="ada", interactions=31)
class FoundUser(TypedDict):
    user_id: str
    interactions: int


@documented(item_id="job-7", title="Data engineer", interactions=204)
class FoundItem(TypedDict):
    item_id: str
    title: str | None
    interactions: int


class Survey:
    """It holds the parts of a model's knowledge and not the whole, so that it goes when that is replaced."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.census = Census(knowledge.histories, knowledge.shelf)
        self._shelf = knowledge.shelf
        self._users, self._items = Directory(), Directory()
        self._titles_at = knowledge.position

    def find_users(self, query: str, k: int) -> list[FoundUser]:
        """Among those who have an interaction."""
        counts = self.census.count().by_user
        unlisted = self.census.user_ids(range(self._users.size, len(counts)))
        self._users.extend(f"{user_id}\n" for user_id in unlisted)
        found = self._users.find(query, counts, counts > 0, k)
        return [
            {"user_id": user_id, "interactions": int(counts[index])}
            for index, user_id in zip(found, self.census.user_ids(found), strict=True)
        ]

    def find_items(self, query: str, k: int) -> list[FoundItem]:
        shelf, counts = self._shelf, self.census.count().by_item
        unlisted = range(self._items.size, len(counts))
        self._items.extend(_item_text(shelf.item_id(index), shelf.title(index)) for index in unlisted)
        return [
            {"item_id": shelf.item_id(index), "title": shelf.title(index), "interactions": int(counts[index])}
            for index in self._items.find(query, counts, ~shelf.retired[: len(counts)], k)
            if not shelf.is_deleted(shelf.item_id(index))
        ]

    def follow_titles(self, store: Store, position: int) -> None:
        """Take in the edits to items that are already listed."""
        if self._items.size and position > self._titles_at:
            with store.read() as connection:
                edited = catalogue.changed_after(connection, Item, self._titles_at)
            for item in edited:
                if (index := self._shelf.find(item.item_id)) is not None and index < self._items.size:
                    self._items.rewrite(index, _item_text(item.item_id, item.title))
        self._titles_at = position


def _item_text(item_id: str, title: str | None) -> str:
    return f"{item_id}\n{title or ''}"


_surveys: WeakKeyDictionary[Knowledge, Survey] = WeakKeyDictionary()
_one_at_a_time = threading.Lock()


@contextmanager
def surveying(knowledge: Knowledge) -> Iterator[Survey]:
    """However many dashboards are open, they take one thread between them."""
    with _one_at_a_time:
        if knowledge not in _surveys:
            _surveys[knowledge] = Survey(knowledge)
        yield _surveys[knowledge]
