"""Posted interactions that arrive during one commit share the next, and so its wait for the disk."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from priora.data.interactions import Interaction
from priora.errors import DatabaseUnavailable
from priora.store.interactions.log import Receipt

Batch = Sequence[Interaction]

# Turns of the event loop take no time on an idle worker. On a busy one they let a larger group gather.
_TURNS_TO_GATHER = 6


class GroupCommit:
    """Gathers batches for `commit`, which runs in a thread. No caller waits over `timeout` seconds."""

    def __init__(self, commit: Callable[[Sequence[Batch]], list[Receipt]], timeout: float) -> None:
        self._commit, self._timeout = commit, timeout
        self._waiting: list[tuple[Batch, asyncio.Future[Receipt]]] = []
        self._thread = ThreadPoolExecutor(1, "priora-writer")
        self._draining: asyncio.Task[None] | None = None

    async def append(self, batch: Batch) -> Receipt:
        """Store a batch with the next commit."""
        loop = asyncio.get_running_loop()
        receipt: asyncio.Future[Receipt] = loop.create_future()
        self._waiting.append((batch, receipt))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        deadline = loop.call_later(self._timeout, self._give_up, receipt)
        try:
            return await receipt
        finally:
            deadline.cancel()

    def _give_up(self, receipt: asyncio.Future[Receipt]) -> None:
        if not receipt.done():
            cause = f"it committed nothing for {self._timeout:g} seconds"
            receipt.set_exception(DatabaseUnavailable(f"the database is unavailable: {cause}"))

    async def _drain(self) -> None:
        while self._waiting:
            for _ in range(_TURNS_TO_GATHER):
                await asyncio.sleep(0)
            group, self._waiting = [waiter for waiter in self._waiting if not waiter[1].done()], []
            outcomes = await asyncio.wrap_future(self._thread.submit(self._store, [b for b, _ in group]))
            for (_, receipt), outcome in zip(group, outcomes, strict=True):
                if receipt.done():
                    continue
                if isinstance(outcome, Exception):
                    receipt.set_exception(outcome)
                else:
                    receipt.set_result(outcome)

    def _store(self, batches: Sequence[Batch]) -> Sequence[Receipt | Exception]:
        """Each batch's receipt or error. If the database refuses the group, each is tried by itself."""
        try:
            return self._commit(batches) if batches else []
        except Exception as error:
            # After an outage it is not known whether the commit happened, so it must not be repeated.
            if len(batches) == 1 or isinstance(error, DatabaseUnavailable):
                return [error] * len(batches)
        return [outcome for batch in batches for outcome in self._store([batch])]
