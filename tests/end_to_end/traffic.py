"""Data and background clients for tests that break things."""

import threading
import time
from collections import Counter
from contextlib import suppress

import httpx
import numpy as np

from priora.data.interactions import Interaction
from priora.store.interactions import log

USERS = 60


def fill(store, items=100):
    """Two groups of users, each with its own half of the items."""
    random = np.random.default_rng(0)
    rows = [
        Interaction(f"u{user}", f"i{2 * item + user % 2}")
        for user in range(USERS)
        for item in random.choice(items // 2, 12, replace=False)
    ]
    log.append(store, [rows])


def recommend(client, user_id="u1", **parameters):
    response = client.get("/v1/recommendations", params={"user_id": user_id, **parameters})
    assert response.status_code == 200, response.text
    return response.json()


class Traffic(threading.Thread):
    """Repeats `step` against a server until the block ends. A step that gets no answer is tried again."""

    def __init__(self, server):
        super().__init__(daemon=True)
        # Every request has a new connection, so that all workers get some.
        self.client = httpx.Client(
            base_url=server.base_url, timeout=120, headers={"Connection": "close"}, trust_env=False
        )
        self.stopping = threading.Event()
        self.statuses = Counter()
        self.steps = 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        assert self.is_alive()
        self.stopping.set()
        self.join()
        self.client.close()

    def run(self):
        while not self.stopping.is_set():
            status = "no answer"
            with suppress(httpx.TransportError):
                status = self.step().status_code
            self.statuses[status] += 1
            self.steps += status == 200
            time.sleep(0.02 if status == 200 else 0.1)


class Writer(Traffic):
    BATCH = 5

    def __init__(self, server):
        super().__init__(server)
        self.receipts = Counter()

    def step(self):
        numbers = range(self.steps * self.BATCH, (self.steps + 1) * self.BATCH)
        batch = [{"user_id": f"w{n % 97}", "item_id": f"i{n % 50}", "event_id": str(n)} for n in numbers]
        response = self.client.post("/v1/interactions", json=batch)
        if response.status_code == 200:
            self.receipts[response.json()["accepted"], response.json()["duplicates"]] += 1
        return response


class Reader(Traffic):
    def __init__(self, server):
        super().__init__(server)
        self.lists = {}

    def step(self):
        user_id = f"u{self.steps % 4}"
        response = self.client.get("/v1/recommendations", params={"user_id": user_id})
        if response.status_code == 200:
            answer = response.json()
            items = tuple(item["item_id"] for item in answer["items"])
            self.lists.setdefault((answer["model_version"], user_id), set()).add(items)
        return response
