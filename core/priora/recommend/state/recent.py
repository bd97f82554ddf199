"""The interactions that arrived after a model's position."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from priora.data.arrays import Ints, with_room
from priora.data.feedback import Feedback
from priora.data.interactions import Events

_COLUMNS = [("user", "i4"), ("item", "i4"), ("event", "i4"), ("rating", "f4"), ("timestamp", "i8")]
_ROW = np.dtype([*_COLUMNS, ("alive", "?"), ("counted", "?")])
_ROWS_AT_ONCE = 20_000
_USERS_AT_ONCE = 5_000


class Tail:
    """Rows in the order stored, found by user and by new item. A deleted row stays, marked as dead."""

    def __init__(self, event_names: Sequence[str], first_new_item: int) -> None:
        self.size = 0
        self.user_ids: list[str] = []
        self._rows = np.zeros(0, _ROW)
        self._first_new_item = first_new_item
        self._changed: list[Ints] = []  # rows added or dropped since the last recount
        self._user_numbers: dict[str, int] = {}
        self._event_numbers = {name: number for number, name in enumerate(event_names)}
        self._by_user: defaultdict[int, array[int]] = defaultdict(lambda: array("i"))
        self._by_item: defaultdict[int, array[int]] = defaultdict(lambda: array("i"))

    def append(self, events: Events, user_ids: Sequence[str], item_index: Ints) -> None:
        """`user_ids` and `item_index` say what the events' own indices stand for."""
        names = self._event_numbers
        kinds = np.array([names.setdefault(name, len(names)) for name in events.event_names], np.int32)
        users = np.array([self._number(user_id) for user_id in user_ids], np.int32)
        self._rows = with_room(self._rows, self.size + len(events))
        for start in range(0, len(events), _ROWS_AT_ONCE):
            part = events.take(slice(start, start + _ROWS_AT_ONCE))
            rows = self._rows[self.size : self.size + len(part)]
            rows["user"], rows["item"] = users[part.user_index], item_index[part.item_index]
            rows["event"], rows["rating"] = kinds[part.event_index], part.rating
            rows["timestamp"], rows["alive"] = part.timestamp, True
            for row, (user, item) in enumerate(rows[["user", "item"]].tolist(), self.size):
                self._by_user[user].append(row)
                if item >= self._first_new_item:
                    self._by_item[item].append(row)
            self._changed.append(np.arange(self.size, self.size + len(part)))
            self.size += len(part)

    def drop(self, user_id: str, item_index: int | None, before: int) -> list[int]:
        """Delete a user's rows, or a pair's, from among the first `before`. Return their items."""
        rows = self._rows_of_user(user_id)
        rows = rows[rows < before]
        if item_index is not None:
            rows = rows[self._rows["item"][rows] == item_index]
        self._rows["alive"][rows] = False
        self._changed.append(rows)
        items: list[int] = self._rows["item"][rows].tolist()
        return items

    def length(self, user_id: str) -> int:
        return len(self._by_user.get(self._user_numbers.get(user_id, -1), ()))

    def of_user(self, user_id: str) -> Events:
        return self._events(self._living(self._rows_of_user(user_id)))

    def between(self, start: int, stop: int) -> Events:
        return self._events(self._living(np.arange(start, stop)))

    def of_new_item(self, item_index: int, at_most: int) -> Events:
        """Its first events."""
        return self._events(self._living(_joined([self._by_item.get(item_index, b"")]))[:at_most])

    def recount(self, feedback_of: Callable[[Events], Feedback]) -> Iterator[tuple[Ints, Ints]]:
        """For the pairs changed since the last call: the items that counted as taken up, and that now do."""
        changed, self._changed = self._changed, []
        if not changed:
            return
        rows = np.concatenate(changed)
        users = np.unique(self._rows["user"][rows]).tolist()
        # A filter that lets a few other pairs through costs far less than an exact one, and does no harm.
        is_changed = np.zeros(min(64 * len(rows) + 1, 1 << 24), bool)
        is_changed[self._pairs(rows) % len(is_changed)] = True
        for start in range(0, len(users), _USERS_AT_ONCE):
            rows = _joined([self._by_user[user] for user in users[start : start + _USERS_AT_ONCE]])
            rows = rows[is_changed[self._pairs(rows) % len(is_changed)]]
            counted, living = self._rows["counted"], self._living(rows)
            before, feedback = rows[counted[rows]], feedback_of(self._events(living))
            counted[before] = False
            counted[living[feedback.latest_event]] = True
            yield self._rows["item"][before], feedback.item_index

    def _pairs(self, rows: Ints) -> Ints:
        pairs: Ints = self._rows["user"][rows] * np.int64(1_000_003) + self._rows["item"][rows]
        return pairs

    def _number(self, user_id: str) -> int:
        number = self._user_numbers.setdefault(user_id, len(self.user_ids))
        if number == len(self.user_ids):
            self.user_ids.append(user_id)
        return number

    def _rows_of_user(self, user_id: str) -> Ints:
        return _joined([self._by_user.get(self._user_numbers.get(user_id, -1), b"")])

    def _living(self, rows: Ints) -> Ints:
        living: Ints = rows[self._rows["alive"][rows]]
        return living

    def _events(self, rows: Ints) -> Events:
        taken = self._rows.take(rows)
        user, item, event, rating, timestamp = (taken[name] for name, _ in _COLUMNS)
        return Events(user, item, event, rating, timestamp, list(self._event_numbers))


def _joined(groups: "list[array[int] | bytes]") -> Ints:
    # A copy, since an `array` cannot grow while NumPy looks into it.
    return np.frombuffer(b"".join(groups), np.intc)
