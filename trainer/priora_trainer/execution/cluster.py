"""A connection to a Dask cluster, on which each partition's tasks run on one worker.

Every value is the result of a task, and none is scattered. So when a worker is lost, Dask makes its values
again on the others.
"""

import asyncio
import gc
import logging
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias
from uuid import uuid4

import numpy as np

from priora.data.paging import Allocate
from priora.errors import InvalidInput, TrainingFailed
from priora_trainer.execution import tasks

OnWorkers: TypeAlias = Callable[[str], None]
"""Called with a sentence that says how many workers there are, at the start and whenever they change."""

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 60
_SECONDS_BETWEEN_LOOKS = 0.5  # for workers that have come or gone
_KILLED = "one task ended several of the Dask cluster's workers; give them more memory, or add workers"


def count_workers(address: str) -> int:
    """How many workers the Dask scheduler at `address` has. Raises InvalidInput if none answers there."""
    try:
        from distributed import Security, rpc
    except ImportError:
        raise InvalidInput("training on a cluster needs Dask: install priora[cluster]") from None

    async def ask() -> int:
        async with rpc(address, connection_args=Security().get_connection_args("client")) as scheduler:
            return len(await scheduler.ncores())

    try:  # a client would wait for ever on a port that is open and silent, as the dashboard's is
        return asyncio.run(asyncio.wait_for(ask(), _SECONDS_TO_CONNECT))
    except ValueError as error:
        raise InvalidInput(f"{address} is no Dask scheduler's address, as tcp://HOST:8786 is") from error
    except (OSError, MemoryError) as error:
        cause = str(error) or f"no answer in {_SECONDS_TO_CONNECT} seconds"
        raise InvalidInput(f"cannot reach a Dask scheduler at {address}: {cause}") from error


@contextmanager
def connect(
    address: str, on_workers: OnWorkers = lambda sentence: None, allocate: Allocate = np.empty
) -> Iterator["Cluster"]:
    """The cluster of the Dask scheduler at `address`, once it has a worker."""
    count_workers(address)
    from distributed import Client

    for name in "distributed", "distributed.client":  # they would log tracebacks of what is reported here
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with Client(address, timeout=_SECONDS_TO_CONNECT) as client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield Cluster(client, address, on_workers, allocate)


class Cluster:
    """Submits tasks by partition, and waits for them. `allocate` makes room here for large results."""

    def __init__(self, client: Any, address: str, on_workers: OnWorkers, allocate: Allocate) -> None:
        self.client, self._address, self._on_workers, self.allocate = client, address, on_workers, allocate
        self.workers: list[str] = []
        self._worker_of: dict[int, str] = {}  # by partition
        with self._reported():
            self._find_workers()

    def store(self, partition: int, handle: object) -> tasks.Stored:
        """Start a task that leaves a call's result, or a plain value, on a partition's worker."""
        if isinstance(handle, tasks.Stored):
            return handle
        name = getattr(getattr(handle, "function", None), "__name__", "value").strip("_<>")
        with self._reported():
            placement = {"workers": [self._worker(partition)], "allow_other_workers": True}
            future = self.client.submit(
                tasks.run, *tasks.packed(handle), key=f"{name}-{uuid4().hex}", **placement
            )
        return tasks.Stored(future)

    def gather(self, handles: Mapping[int, object]) -> list[Any]:
        """The value of a handle for each of some partitions."""
        from distributed import wait

        futures = [self.store(partition, handle).reference for partition, handle in handles.items()]
        with self._reported():
            while True:
                with suppress(TimeoutError):
                    wait(futures, timeout=_SECONDS_FOR_A_WORKER)
                    return [result.value for result in self.client.gather(futures)]
                gc.collect()  # the timeout's traceback is in a cycle, and would keep every caller's values
                self._find_workers()

    def _worker(self, partition: int) -> str:
        if time.monotonic() > self._found_at + _SECONDS_BETWEEN_LOOKS:
            self._find_workers()
        if partition not in self._worker_of:
            partitions = Counter(self._worker_of.values())
            self._worker_of[partition] = min(self.workers, key=partitions.__getitem__)
        return self._worker_of[partition]

    def _find_workers(self) -> None:
        """Wait for a worker. A lost one's partitions go to those that have the fewest."""
        while not (workers := sorted(self.client.nthreads())):
            self._on_workers(f"The Dask cluster at {self._address} has no worker. Waiting a minute for one.")
            try:
                self.client.wait_for_workers(1, _SECONDS_FOR_A_WORKER)
            except TimeoutError:
                advice = f"start one with `dask worker {self._address}`"
                raise TrainingFailed(f"the Dask cluster has no worker; {advice}") from None
        if workers != self.workers:
            count = "1 worker" if len(workers) == 1 else f"{len(workers)} workers"
            lost = "".join(f"Lost the worker at {each}. " for each in self.workers if each not in workers)
            self._on_workers(f"{lost}Training on {count} of the Dask cluster at {self._address}.")
        self.workers, self._found_at = workers, time.monotonic()
        self._worker_of = {number: worker for number, worker in self._worker_of.items() if worker in workers}

    @contextmanager
    def _reported(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker as error:
            raise TrainingFailed(_KILLED) from error
        except (CancelledError, ImportError, MemoryError, OSError, RuntimeError) as error:
            if self.client.status != "running" or self.client.scheduler_comm.closed():
                raise TrainingFailed(f"the Dask scheduler at {self._address} was lost") from error
            raise TrainingFailed(f"the Dask cluster failed: {str(error) or type(error).__name__}") from error
