"""Interactions on their way from SQL into arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from priora.data.arrays import Ints
from priora.data.interactions import Events


class Block(NamedTuple):
    """Some rows of the log."""

    condition: sa.ColumnElement[bool]
    parameters: Mapping[str, int]
    arrival: int | None  # when they became visible; None if each did at its own position


class Columns:
    """Arrays that fill block by block. Spare capacity is never touched, so it takes no memory."""

    def __init__(self, capacity: int, position: int) -> None:
        kinds = np.int32, np.int32, np.int32, np.float32, np.int64, np.int32 if position < 2**31 else np.int64
        self.arrays: list[np.ndarray] = [np.empty(capacity, kind) for kind in kinds]
        self.names: tuple[list[str], list[str], list[str]] = [], [], []  # of users, items and events
        self.size = 0

    def add(self, block: Block, values: Sequence[Any]) -> slice:
        """The columns are user, item and event index, rating, timestamp and position."""
        rows = slice(self.size, self.size + len(values[0]))
        arrival = values[-1] if block.arrival is None else block.arrival
        for array, column in zip(self.arrays, [*values[:-1], arrival], strict=True):
            array[rows] = column
        self.size = rows.stop
        return rows

    def finish(self) -> tuple[list[str], list[str], Events, Ints]:
        user_index, item_index, event_index, rating, timestamp, arrival = (
            a[: self.size] for a in self.arrays
        )
        user_ids, item_ids, event_names = self.names
        if len(event_names) <= 2**7:
            event_index = event_index.astype(np.int8)
        return (
            user_ids,
            item_ids,
            Events(user_index, item_index, event_index, rating, timestamp, event_names),
            arrival,
        )
