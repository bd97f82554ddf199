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
from priora.recommend.state.serving_model import ServingModel
from priora.store import keys
from priora.store.database import Store
from priora.store.interactions.log import Receipt
from priora.store.reading.loading import require_model
from priora_service.live.cost import is_quick
from priora_service.live.group_commit import GroupCommit
from priora_service.live.models import LiveModels

Q = TypeVar("Q", bound=Query)
A = TypeVar("A")

_LOG_SECONDS = 0.1
_REGISTRY_SECONDS = 0.2
_WRITE_WAITS_SECONDS = 0.25

logger = logging.getLogger(__name__)


class Worker:
    """The models, API keys and threads of one process. `on_status` is called several times a second."""

    def __init__(self, settings: Settings, store: Store, on_status: Callable[["Worker"], None]) -> None:
        self.settings, self.store = settings, store
        self.models = LiveModels(settings, store)
        self.key_scopes: dict[str, keys.Scope] | None = None  # by digest; None until they have been read
        self.has_had_keys = False
        self.is_ready = False
        self.outage: str | None = None  # why the database could not be read at the last try
        # Large bodies take turns. Side by side they would only keep the interpreter from the writer.
        self.parser = ThreadPoolExecutor(1, "priora-parser")
        self._on_status = on_status
        self._writer = GroupCommit(store, self.models.apply_own)
        self._reading, self._swapping = asyncio.Lock(), asyncio.Lock()
        self._unread: dict[str, int] = {}  # users whose acknowledged writes are stuck behind a long read
        self._background = ThreadPoolExecutor(3, "priora-follower")  # one for each job
        self._heavy = ThreadPoolExecutor(2 + available_threads(), "priora-scorer")

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._read_keys()
        jobs = {
            self._follow_registry: _REGISTRY_SECONDS,
            self._follow_log: _LOG_SECONDS,
            self._read_keys: _REGISTRY_SECONDS,
        }
        tasks = [asyncio.create_task(self._repeat(job, seconds)) for job, seconds in jobs.items()]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()

    async def answer(self, function: Callable[[ServingModel, Q], A], query: Q) -> A:
        """Run a function of the recommender: in a thread, unless a thread would double its cost."""
        # Yielding here and below lets the waiting requests go through parsing, scoring and sending side by
        # side. Each stage's code then stays in the processor's caches, which serves a tenth more of them.
        await asyncio.sleep(0)
        model = self.models.serving.get(query.model)
        if model is None or query.after > model.position or self._unread:
            model = await self._model_for(query)
        if not is_quick(model, query):
            return await asyncio.wrap_future(self._heavy.submit(function, model, query))
        answer = function(model, query)
        await asyncio.sleep(0)
        return answer

    async def _model_for(self, query: Query) -> ServingModel:
        """The model asked for, once it includes the writes that the query has to see."""
        if query.model not in self.models.serving:
            await asyncio.to_thread(require_model, self.store, self.settings, query.model)
            self.models.requested = self.models.requested | {query.model}
            await self.swap()
        await self._catch_up_to(max(query.after, self._unread.get(getattr(query, "user_id", ""), 0)))
        model = self.models.serving[query.model]
        if query.after > model.position:
            raise InvalidInput(f"after: the log has only reached position {model.position}")
        return model

    async def append(self, interactions: Sequence[Interaction]) -> Receipt:
        receipt = await self._writer.append(interactions)
        if receipt.position > self.models.position:
            await self._include_soon(receipt.position, (row.user_id for row in interactions))
        return receipt

    async def include(self, position: int) -> None:
        """Apply a committed write to the models. If the database fails now, the write still stands."""
        with suppress(DatabaseUnavailable):
            await self._catch_up_to(position)

    async def _catch_up_to(self, position: int) -> None:
        if position > self.models.position:
            async with self._reading:
                if position > self.models.position:
                    await self._in_background(self.models.catch_up)

    async def swap(self) -> None:
        async with self._swapping:
            await self._in_background(self.models.swap)

    async def _include_soon(self, position: int, user_ids: Iterable[str]) -> None:
        """As `include`, with a short wait. Behind a large import, it is these users' reads that wait."""
        including = asyncio.create_task(self.include(position))
        await asyncio.wait([including], timeout=_WRITE_WAITS_SECONDS)
        if not including.done():
            self._unread.update(dict.fromkeys(user_ids, position))

    async def _follow_log(self) -> None:
        async with self._reading:
            await self._in_background(self.models.catch_up)
        self._unread = {user: at for user, at in self._unread.items() if at > self.models.position}

    async def _follow_registry(self) -> None:
        await self.swap()
        self.is_ready = True

    async def _read_keys(self) -> None:
        """Reload the API keys. This job is always quick, so it also tells whether the database is up."""
        try:
            found = await self._in_background(lambda: keys.all_keys(self.store))
            self.has_had_keys |= bool(found)
            self.key_scopes = {key.digest: key.scope for key in found if key.revoked_at is None}
            self._note_outage(None)
        except DatabaseUnavailable as error:
            self._note_outage(str(error))
        self._on_status(self)

    def _note_outage(self, outage: str | None) -> None:
        if outage and not self.outage:
            logger.error(f"{outage}; reads go on from memory")
        elif self.outage and not outage:
            logger.info("the database is back")
        self.outage = outage

    async def _in_background(self, work: Callable[[], A]) -> A:
        return await asyncio.wrap_future(self._background.submit(work))

    async def _repeat(self, job: Callable[[], Awaitable[None]], seconds: float) -> None:
        while True:
            try:
                with suppress(DatabaseUnavailable):
                    await job()
            except Exception:
                logger.exception("background work failed and will be tried again")
                await asyncio.sleep(5)
            await asyncio.sleep(seconds)
