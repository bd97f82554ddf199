"""Running the row updates of bpmf, pmf and wmf on a Dask cluster.

A matrix's blocks go to the workers once. Each half-sweep then broadcasts the other side's factors, and brings
back the new rows. The trainer holds the factors, so a lost worker costs only its tasks under way.
"""

import pickle
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from priora.data.arrays import Floats
from priora.errors import InvalidInput, TrainingFailed
from priora_trainer.dataset import Matrix
from priora_trainer.execution.blocks import Blocks, Update, block_factory
from priora_trainer.execution.threads import Workers

ALGORITHMS = ("bpmf", "pmf", "wmf")

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 60
_NO_WORKER = "the Dask cluster has no worker; start one with `dask worker ADDRESS`"


@contextmanager
def connect(address: str, algorithm: str) -> Iterator[None]:
    """A context in which fits update their rows on the workers of the Dask scheduler at `address`."""
    if algorithm not in ALGORITHMS:
        raise InvalidInput(f"{algorithm} trains on one machine only; a cluster runs {', '.join(ALGORITHMS)}")
    try:
        from distributed import Client
    except ImportError:
        raise InvalidInput("training on a cluster needs Dask: install priora[cluster]") from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InvalidInput(f"cannot reach a Dask scheduler at {address}: {error}") from error
    token = block_factory.set(partial(_ClusterBlocks, client))
    try:
        with client, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    finally:
        block_factory.reset(token)


class _ClusterBlocks(Blocks):
    """Blocks that are kept and updated on Dask workers."""

    def __init__(self, client: Any, matrix: Matrix, workers: Workers) -> None:
        super().__init__(matrix, workers)
        self._client = client
        self._sent = [self._send(cells) for cells in self.cells]

    def update(self, update: Update, shared: Any, rows: Floats, *inputs: Floats) -> float:
        own = [[array[block] for array in (rows, *inputs)] for block in self.rows]
        work = partial(_update_a_copy, update)
        broadcast = [self._send(shared)] * len(own)
        tasks = self._client.map(work, range(len(own)), self._sent, broadcast, own, key="rows", pure=False)
        results = self._gather(tasks)
        for block, (updated, _) in zip(self.rows, results, strict=True):
            rows[block] = updated
        return sum(error for _, error in results)

    def _send(self, value: Any) -> Any:
        # Dask can make a task's result again after a loss. What is scattered would be gone.
        return self._client.submit(pickle.loads, pickle.dumps(value), pure=False)

    def _gather(self, tasks: list[Any]) -> list[tuple[Floats, float]]:
        from distributed import KilledWorker, wait

        try:
            while True:
                with suppress(TimeoutError):
                    wait(tasks, timeout=_SECONDS_FOR_A_WORKER)
                    return list(self._client.gather(tasks))
                if not self._client.nthreads():
                    raise TrainingFailed(_NO_WORKER)
        except (CancelledError, KilledWorker, ImportError, OSError, RuntimeError) as error:
            raise TrainingFailed(f"the Dask cluster failed: {error}") from error


def _update_a_copy(
    update: Update, number: int, cells: Matrix, shared: Any, own: list[Floats]
) -> tuple[Floats, float]:
    rows = own[0].copy()  # Dask may run a task twice
    return rows, update(number, cells, shared, rows, *own[1:])
