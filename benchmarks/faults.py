"""Faults under mixed load on PostgreSQL: what is lost or doubled, and how soon answers recover."""

import argparse
import os
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import psycopg

from benchmarks.fault_load import Load, Replica
from benchmarks.harness import print_table
from tests.end_to_end.own_postgres import Server, own_postgres
from tests.end_to_end.traffic import fill
from tests.processes import Deployment, wait_for
from tests.proxy import Proxy

_SETTINGS = '[models.default]\nalgorithm = "svd"\nranker = "off"\nsettings = { factors = 4 }'
_FAULTS_BETWEEN_AUDITS = 50


class Rig(ExitStack):
    """PostgreSQL behind a proxy, a replica of two workers and one of one, and a scheduler.

    Each public method from `drop_connections` on is a fault, and returns when the fault has ended.
    """

    def __init__(self, folder: Path, postgres: Server, rng: Random) -> None:
        super().__init__()
        self.postgres, self.rng, self.taken_by_restores = postgres, rng, set[int]()
        self._sql("postgres", "CREATE DATABASE live")
        self.proxy = self.enter_context(Proxy(postgres.url.removesuffix("postgres") + "live"))
        self.deployment = self.enter_context(Deployment(folder / "home", PRIORA_DATABASE_URL=self.proxy.url))
        self.deployment.configure(_SETTINGS)
        fill(self.deployment.open_store())
        self.deployment.run("train")
        self.replicas = [Replica(self.deployment, workers) for workers in (2, 1)]
        self.scheduler = self.deployment.start("schedule")

    def stored(self, database: str = "live") -> Counter[int]:
        """How often the database holds each of the load's writes, which are numbered by their timestamps."""
        rows = self._sql(database, "SELECT timestamp / 1000000 FROM priora_interactions WHERE event = 'load'")
        return Counter(number for (number,) in rows)

    def count(self) -> int:
        return self._sql("live", "SELECT count(*) FROM priora_interactions")[0][0]

    def drop_connections(self) -> None:
        self._break(self.proxy.drop)

    def freeze_connections(self) -> None:
        self._break(self.proxy.pause)

    def lose_connections(self) -> None:
        self._break(self.proxy.lose)

    def kill_a_worker(self) -> None:
        workers = [pid for pid in _children(self.replicas[0].process.pid) if b"spawn_main" in _command(pid)]
        os.kill(self.rng.choice(workers), signal.SIGKILL)

    def kill_a_service(self) -> None:
        self.rng.choice(self.replicas).restart()

    def kill_the_scheduler(self) -> None:
        self.scheduler.kill()
        self.scheduler.wait()
        self.scheduler = self.deployment.start("schedule")

    def kill_a_trainer(self) -> None:
        trainer, began = self.deployment.start("train"), "SELECT 1 FROM priora_leases WHERE name = 'trainer'"
        wait_for(lambda: trainer.poll() is not None or self._sql("live", began))
        time.sleep(self.rng.uniform(0, 0.5))
        trainer.kill()
        trainer.wait()

    def crash_postgresql(self) -> None:
        self.postgres.crash()
        self.postgres.start()

    def restore_an_earlier_state(self) -> None:
        self._disconnect()
        self._sql("postgres", "CREATE DATABASE saved TEMPLATE live STRATEGY wal_log")
        self.proxy.heal()
        time.sleep(self.rng.uniform(0.5, 1.5))
        self._disconnect()
        self.taken_by_restores |= self.stored().keys() - self.stored("saved").keys()
        self._sql("postgres", "DROP DATABASE live WITH (FORCE)")
        self._sql("postgres", "ALTER DATABASE saved RENAME TO live")
        self.proxy.heal()

    def _break(self, start: Callable[[], None]) -> None:
        """One in twenty outlasts the time-outs."""
        start()
        time.sleep(self.rng.uniform(3, 8) if self.rng.random() < 0.05 else self.rng.uniform(0.02, 0.4))
        self.proxy.heal()

    def _disconnect(self) -> None:
        self.proxy.drop()
        ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'live'"
        wait_for(lambda: not self._sql("postgres", ending), pause=0.01)

    def _sql(self, database: str, statement: str) -> list[tuple[int, ...]]:
        with psycopg.connect(self.postgres.url, dbname=database, autocommit=True) as connection:
            result = connection.execute(statement)
            return result.fetchall() if result.description else []


_SHARES = {
    Rig.drop_connections: 30,
    Rig.freeze_connections: 20,
    Rig.lose_connections: 12,
    Rig.kill_a_worker: 6,
    Rig.kill_a_service: 6,
    Rig.kill_the_scheduler: 6,
    Rig.kill_a_trainer: 6,
    Rig.crash_postgresql: 4,
    Rig.restore_an_earlier_state: 10,
}


def seconds_to_recover(rig: Rig, user_id: str) -> float:
    """The time until a new click has been acknowledged, and every worker's list leaves out its item."""
    started, click = time.monotonic(), {"user_id": user_id, "item_id": "i0", "event_id": user_id}

    def is_current(answer: httpx.Response) -> bool:
        return answer.is_success and all(item["item_id"] != "i0" for item in answer.json()["items"])

    def recover(replica: Replica) -> None:
        wait_for(lambda: replica.client.post("/v1/interactions", json=click).is_success, pause=0.02)
        replica.wait_for_every_worker(f"/v1/recommendations?user_id={user_id}&k=200", is_current)

    with ThreadPoolExecutor() as pool:
        list(pool.map(recover, rig.replicas))
    return time.monotonic() - started


def audit(rig: Rig, load: Load) -> dict[str, int]:
    """With the load paused, compare the database with what was acknowledged, and each worker with it."""
    with load.paused():
        stored, count, astray = rig.stored(), rig.count(), 0
        for replica in rig.replicas:
            try:
                replica.wait_for_every_worker("/v1/overview", lambda r: r.json()["interactions"] == count, 10)
            except AssertionError:
                astray += 1
        return {
            "acknowledged": len(load.acknowledged),
            "taken by restores": len(load.acknowledged & rig.taken_by_restores - stored.keys()),
            "lost": len(load.acknowledged - stored.keys() - rig.taken_by_restores),
            "doubled": sum(copies > 1 for copies in stored.values()),
            "batches half stored": sum(
                n < Load.BATCH for n in Counter(n // Load.BATCH for n in stored).values()
            ),
            "replicas astray": astray,
        }


def _children(pid: int) -> list[int]:
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def _command(pid: int) -> bytes:
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    return b""


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--faults", type=int, default=1_000)
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    rng, recoveries, audits = Random(options.seed), defaultdict(list), []
    faults = [fault for fault, share in _SHARES.items() for _ in range(round(share * options.faults / 100))]
    rng.shuffle(faults)
    with TemporaryDirectory() as folder, own_postgres() as postgres, Rig(Path(folder), postgres, rng) as rig:
        with Load(rig.replicas) as load:
            for number, fault in enumerate(faults, 1):
                fault(rig)
                recoveries[fault].append(seconds := seconds_to_recover(rig, f"probe {number}"))
                if seconds > 4:
                    print(f"fault {number}, {fault.__name__}: {seconds:.1f} s", flush=True)
                if number % _FAULTS_BETWEEN_AUDITS == 0 or number == len(faults):
                    audits.append(audit(rig, load))
                    print(f"after {number} faults: {audits[-1]}", flush=True)
        tracebacks = [
            line for each in rig.deployment.started for line in each.log.splitlines() if "Traceback" in line
        ]
        print(f"{len(tracebacks)} tracebacks in the logs", *tracebacks[:5], sep="\n")
    rows = [
        {
            "fault": fault.__name__.replace("_", " "),
            "times": len(t),
            "median s": median(t),
            "longest s": max(t),
        }
        for fault, t in recoveries.items()
    ]
    print_table("Until answers are current", rows)
    print_table("Writes, at the worst audit", [{key: max(each[key] for each in audits) for key in audits[0]}])
    print_table("Answers", ({"request": kind, **counts} for kind, counts in load.statuses.items()))


if __name__ == "__main__":
    main()
