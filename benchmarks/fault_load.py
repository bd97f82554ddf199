"""The clients of the faults benchmark: replicas that can be killed, and a mixed load on them."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from random import Random
from typing import Any

import httpx

from tests.end_to_end.traffic import USERS
from tests.processes import Deployment, wait_for

_FIRST_SECOND = 1_500_000_000


class Replica:
    """A `priora serve` process. Every request has a new connection, so that all its workers get some."""

    def __init__(self, deployment: Deployment, workers: int) -> None:
        self._deployment, self._workers = deployment, workers
        self.client = deployment.serve("--workers", workers)
        self.client.headers["Connection"] = "close"
        self.process = self.client.process

    def restart(self) -> None:
        """Kill it, and start it again at once, as a supervisor would."""
        self.process.kill()
        self.process.wait()
        wait_for(self._is_port_free, pause=0.02)
        self.process = self._deployment.start(
            "serve", "--workers", self._workers, "--port", self.client.base_url.port
        )

    def wait_for_every_worker(
        self, url: str, holds: Callable[[httpx.Response], bool], seconds: float = 120
    ) -> None:
        """Ask until each worker, known by the prefix of its request IDs, has given such an answer."""
        satisfied = set()

        def ask() -> bool:
            if holds(answer := self.client.get(url)):
                satisfied.add(answer.headers["x-request-id"].partition("-")[0])
            return len(satisfied) >= self._workers

        wait_for(ask, seconds, pause=0.02)

    def _is_port_free(self) -> bool:
        try:
            self.client.get("/health/live")
        except httpx.ConnectError:
            return True
        return False


class Load(ExitStack):
    """Clients that post, read, edit the catalogue and ask for training, until the block ends.

    One posts with event IDs and retries until it is answered. The other has none and never retries, so that
    only Priora itself could store one of its writes twice.
    """

    BATCH = 5

    def __init__(self, replicas: Sequence[Replica]) -> None:
        super().__init__()
        self.acknowledged: set[int] = set()
        self.statuses: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._replicas, self._rng = replicas, Random(0)
        self._batches, self._is_done = count(_FIRST_SECOND // self.BATCH), False
        self._turns: list[threading.Lock] = []
        steps = [(lambda: self._post(True), 0.05), (lambda: self._post(False), 0.05), (self._read, 0.02)]
        for step, pause in [*steps, (self._edit, 0.3), (self._request_training, 30)]:
            self._turns.append(threading.Lock())
            threading.Thread(target=self._repeat, args=(step, pause, self._turns[-1]), daemon=True).start()
        self.callback(self._stop)

    @contextmanager
    def paused(self) -> Iterator[None]:
        with ExitStack() as held:
            for turn in self._turns:
                held.enter_context(turn)
            yield

    def _stop(self) -> None:
        with self.paused():
            self._is_done = True

    def _repeat(self, step: Callable[[], object], pause: float, turn: threading.Lock) -> None:
        while True:
            with turn:
                if self._is_done:
                    return
                step()
            time.sleep(pause)

    def _post(self, has_ids: bool) -> None:
        first = next(self._batches) * self.BATCH
        numbers = range(first, first + self.BATCH)
        rows = [
            {
                "user_id": f"w{n % 211}",
                "item_id": f"i{n % 97}",
                "event": "load",
                "timestamp": n,
                "event_id": n if has_ids else None,
            }
            for n in numbers
        ]
        while not (is_stored := self._send("POST", "interactions", json=rows)) and has_ids:
            time.sleep(0.1)
        self.acknowledged.update(numbers if is_stored else ())

    def _read(self) -> None:
        self._send("GET", "recommendations", params={"user_id": f"u{self._rng.randrange(USERS)}"})

    def _edit(self) -> None:
        self._send("PUT", "items", json={"item_id": f"i{self._rng.randrange(97)}", "title": str(time.time())})
        self._send("DELETE", "users", params={"user_id": "nobody"})

    def _request_training(self) -> None:
        self._send("POST", "training-runs", json={})

    def _send(self, method: str, route: str, **options: Any) -> bool:
        status = "no answer"
        with suppress(httpx.TransportError):
            status = str(
                self._rng.choice(self._replicas).client.request(method, f"/v1/{route}", **options).status_code
            )
        self.statuses[f"{method} {route}"][status] += 1
        return status.startswith("2")
