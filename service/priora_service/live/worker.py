"""One process of the service: what its routes share, and the background work that keeps that current."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from priora.config.settings import Settings
from priora.data.interactions import Interaction
from priora.errors import DatabaseUnavailable, InvalidInput
from priora.processors import available_threads
from priora.recommend.queries import Query
from priora.recommend.state.serving_model import Knowledge
from priora.store import keys
from priora.store.database import Store
from priora.store.interactions.log import Receipt
from priora.store.reading.loading import require_model
from priora_service.http.keys import Keyring
from priora_service.http.metrics import Metrics
from priora_service.live.cost import is_quick
from priora_service.live.group_commit import GroupCommit
from priora_service.live.models import LiveModels

Q = TypeVar("Q", bound=Query)
A = TypeVar("A")

_TAIL_SECONDS = 0.1
_REGISTRY_SECONDS = 0.2
_WRITE_WAITS_SECONDS = 0.25

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings, self.store = settings, store
        self.models = LiveModels(settings, store)
        self.keyring = Keyring(settings.keyless)
        self.metrics = Metrics(settings.metrics)
        self.is_warm = False
        self.outage: str | None = None  # why the database could not be read at the last try
        # Large bodies take turns. Side by side they would only keep the interpreter from the writer.
        self.parser = ThreadPoolExecutor(1, "priora-parser")
        self._writer = GroupCommit(store, self.models.absorb)
        self._reading, self._swapping = asyncio.Lock(), asyncio.Lock()
        self._unread: dict[str, int] = {}  # users whose acknowledged writes are stuck behind a long read
        self._background = ThreadPoolExecutor(3, "priora-follower")  # one for each duty
        self._heavy = ThreadPoolExecutor(2 + available_threads(), "priora-scorer")

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._read_keys()
        duties = {
            self._follow_registry: _REGISTRY_SECONDS,
            self._follow_log: _TAIL_SECONDS,
            self._read_keys: _REGISTRY_SECONDS,
        }
        tasks = [asyncio.create_task(self._repeat(duty, seconds)) for duty, seconds in duties.items()]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()

    async def answer(self, question: Callable[[Knowledge, Q], A], query: Q) -> A:
        """Small work is done on the spot, as a thread would double its cost. The rest goes to one."""
        knowledge = self.models.serving.get(query.model)
        if knowledge is None or query.after > knowledge.position or self._unread:
            knowledge = await self.knowledge(query)
        if is_quick(knowledge, query):
            return question(knowledge, query)
        return await asyncio.wrap_future(self._heavy.submit(question, knowledge, query))

    async def knowledge(self, query: Query) -> Knowledge:
        """The model asked for, once it includes the writes that the query has to see."""
        if query.model not in self.models.serving:
            await asyncio.to_thread(require_model, self.store, self.settings, query.model)
            self.models.asked_for = self.models.asked_for | {query.model}
            await self.swap()
        await self.reach(max(query.after, self._unread.get(getattr(query, "user_id", ""), 0)))
        knowledge = self.models.serving[query.model]
        if query.after > knowledge.position:
            raise InvalidInput(f"after: the log has only reached position {knowledge.position}")
        return knowledge

    async def append(self, interactions: Sequence[Interaction]) -> Receipt:
        receipt = await self._writer.append(interactions)
        if receipt.position > self.models.position:
            await self._include_soon(receipt.position, (row.user_id for row in interactions))
        return receipt

    async def include(self, position: int) -> None:
        """Take in a committed write. Should the database fail just now, the write has still succeeded."""
        with suppress(DatabaseUnavailable):
            await self.reach(position)

    async def reach(self, position: int) -> None:
        if position > self.models.position:
            async with self._reading:
                if position > self.models.position:
                    await self._in_background(self.models.catch_up)

    async def swap(self) -> None:
        async with self._swapping:
            await self._in_background(self.models.swap)

    async def _include_soon(self, position: int, user_ids: Iterable[str]) -> None:
        """A large import in the tail holds up these users' reads, and not the acknowledgement."""
        _, late = await asyncio.wait(
            [asyncio.create_task(self.include(position))], timeout=_WRITE_WAITS_SECONDS
        )
        if late:
            self._unread.update(dict.fromkeys(user_ids, position))

    async def _follow_log(self) -> None:
        async with self._reading:
            await self._in_background(self.models.catch_up)
        self._unread = {user: at for user, at in self._unread.items() if at > self.models.position}

    async def _follow_registry(self) -> None:
        await self.swap()
        self.is_warm = True

    async def _read_keys(self) -> None:
        """It is the one duty that is always quick, so it also tells whether the database is there."""
        try:
            self.keyring.update(await self._in_background(lambda: keys.all_keys(self.store)))
            self._note_outage(None)
        except DatabaseUnavailable as error:
            self._note_outage(str(error))
        self.metrics.observe_worker(self.models, self.outage is None)

    def _note_outage(self, outage: str | None) -> None:
        if outage and not self.outage:
            logger.error(f"{outage}; reads go on from memory")
        elif self.outage and not outage:
            logger.info("the database is back")
        self.outage = outage

    async def _in_background(self, work: Callable[[], A]) -> A:
        return await asyncio.wrap_future(self._background.submit(work))

    async def _repeat(self, duty: Callable[[], Awaitable[None]], seconds: float) -> None:
        while True:
            try:
                with suppress(DatabaseUnavailable):
                    await duty()
            except Exception:
                logger.exception("background work failed and will be tried again")
                await asyncio.sleep(5)
            await asyncio.sleep(seconds)
