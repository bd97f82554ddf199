"""A Dask scheduler and workers, each a process of its own, that talk on loopback only."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import dask
import distributed  # noqa: F401 (it adds its defaults to the configuration)

# To learn its own address, Dask would open a socket toward a public one.
FINDS_OWN_ADDRESS = "distributed.utils._get_ip"
# The profiler is off, as it is in the compose file.
_SETTINGS = {"DASK_LOGGING__DISTRIBUTED": "error", "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}
_SERVER = f"""
import asyncio, sys, unittest.mock, distributed

async def serve(kind, *arguments, **options):
    async with kind(*arguments, host="127.0.0.1", dashboard_address="127.0.0.1:0", **options) as server:
        print(server.address, flush=True)
        await server.finished()

with unittest.mock.patch({FINDS_OWN_ADDRESS!r}, return_value="127.0.0.1"):
    if len(sys.argv) == 1:
        asyncio.run(serve(distributed.Scheduler, port=0))
    else:
        address, threads, limit, folder = sys.argv[1:]
        options = dict(nthreads=int(threads), memory_limit=limit, local_directory=folder, death_timeout=60)
        asyncio.run(serve(distributed.Worker, address, **options))
"""


class LocalCluster(NamedTuple):
    address: str
    scheduler: subprocess.Popen[str]
    workers: list[subprocess.Popen[str]]


@contextmanager
def local_cluster(
    workers: int, threads: int = 1, memory_limit: str = "0", environment: Mapping[str, str] = {}
) -> Iterator[LocalCluster]:
    """A cluster whose workers have so many threads, and Dask's limit on their memory, of which 0 is none."""
    as_by_dask_worker = dask.config.get("distributed.nanny.pre-spawn-environ")
    environment = {
        **{name: str(value) for name, value in as_by_dask_worker.items()},
        **_SETTINGS,
        **environment,
    }
    with ExitStack() as stack:
        stack.enter_context(patch(FINDS_OWN_ADDRESS, return_value="127.0.0.1"))
        folder = stack.enter_context(TemporaryDirectory())

        def start(*arguments: object) -> Any:
            command = [sys.executable, "-c", _SERVER, *map(str, arguments)]
            settings = {**os.environ, **environment}
            process = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=settings)
            )
            stack.callback(process.kill)
            return process

        address = (scheduler := start()).stdout.readline().strip()
        processes = [start(address, threads, memory_limit, folder) for _ in range(workers)]
        for process in processes:
            assert process.stdout.readline(), "a worker did not start"
        yield LocalCluster(address, scheduler, processes)
