"""Posted interactions that arrive during one commit share the next, and so its wait for the disk."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from priora import clock
from priora.data.changes import Changes
from priora.data.interactions import Events, Interaction
from priora.data.vocabulary import encode_ids
from priora.store.database import Store
from priora.store.interactions import log
from priora.store.interactions.log import Receipt

# Turns of the event loop take no time on an idle worker. On a busy one they let a larger group gather.
_TURNS_TO_GATHER = 6


class GroupCommit:
    def __init__(self, store: Store, on_commit: Callable[[Changes, int], None]) -> None:
        """`on_commit` gets what a commit changed, and the position before it."""
        self._store, self._on_commit = store, on_commit
        self._waiting: list[tuple[Sequence[Interaction], asyncio.Future[Receipt]]] = []
        self._thread = ThreadPoolExecutor(1, "priora-writer")
        self._draining: asyncio.Task[None] | None = None

    async def append(self, batch: Sequence[Interaction]) -> Receipt:
        """Store a batch with the next commit. An interaction with no timestamp gets that of its arrival."""
        receipt: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()
        self._waiting.append((batch, receipt))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await receipt

    async def _drain(self) -> None:
        while self._waiting:
            for _ in range(_TURNS_TO_GATHER):
                await asyncio.sleep(0)
            group, self._waiting = self._waiting, []
            committing = asyncio.wrap_future(self._thread.submit(self._commit, [batch for batch, _ in group]))
            await asyncio.wait([committing])
            for number, (_, receipt) in enumerate(group):
                if receipt.cancelled():
                    continue
                if error := committing.exception():
                    receipt.set_exception(error)
                else:
                    receipt.set_result(committing.result()[number])

    def _commit(self, batches: Sequence[Sequence[Interaction]]) -> list[Receipt]:
        # One moment serves as the arrival and as the default time, so that rows that take either tie.
        now = clock.now()
        batches = [[_dated(row, now) if row.timestamp is None else row for row in batch] for batch in batches]
        receipts = log.append(self._store, batches, now)
        rows = [row for batch in batches for row in batch]
        if rows and not any(receipt.duplicates for receipt in receipts):
            position = receipts[0].position
            self._on_commit(_as_changes(rows, position, now), position - len(rows))
        return receipts


def _dated(row: Interaction, now: int) -> Interaction:
    user_id, item_id, event, rating, _, event_id = row  # `_replace` takes twice as long
    return Interaction(user_id, item_id, event, rating, now, event_id)


def _as_changes(rows: Sequence[Interaction], position: int, received_at: int) -> Changes:
    """The rows of one commit, as another worker will read them from the log."""
    user_ids, item_ids, names, ratings, timestamps, _ = zip(*rows, strict=True)
    users, user_index = encode_ids(user_ids)
    items, item_index = encode_ids(item_ids)
    event_names, event_index = encode_ids([name or "" for name in names])
    rating, timestamp = np.array(ratings, np.float32), np.minimum(np.array(timestamps, np.int64), received_at)
    events = Events(user_index, item_index, event_index, rating, timestamp, event_names)
    return Changes(position, (), users, items, events, np.arange(position - len(rows), position) + 1, (), ())
