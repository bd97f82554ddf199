"""A Dask scheduler and worker processes that talk on loopback only."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from distributed import LocalCluster

# To learn its own address, Dask would open a socket toward a public one.
FINDS_OWN_ADDRESS = "distributed.utils._get_ip"
_WORKER = f"""
import asyncio, sys, unittest.mock, distributed

async def work():
    options = dict(nthreads=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs="ERROR")
    async with distributed.Worker(sys.argv[1], death_timeout=60, **options) as worker:
        await worker.finished()

with unittest.mock.patch({FINDS_OWN_ADDRESS!r}, return_value="127.0.0.1"):
    asyncio.run(work())
"""


@contextmanager
def local_cluster(workers: int) -> Iterator[tuple[str, list[subprocess.Popen[bytes]]]]:
    """The scheduler's address, and the workers, each with one thread."""
    with (
        patch(FINDS_OWN_ADDRESS, return_value="127.0.0.1"),
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as scheduler,
    ):
        address = scheduler.scheduler_address
        processes = [subprocess.Popen([sys.executable, "-c", _WORKER, address]) for _ in range(workers)]
        try:
            if workers:
                scheduler.wait_for_workers(workers, timeout=300)
            yield address, processes
        finally:
            for process in processes:
                process.kill()
                process.wait()
