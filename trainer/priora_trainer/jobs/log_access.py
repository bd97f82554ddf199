"""Where a run keeps its log: in the trainer, or on a cluster's workers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

from priora.artifacts.array_files import in_unnamed_file
from priora.artifacts.artifact import Artifact
from priora.config.settings import Settings
from priora.data.arrays import Ints
from priora.data.interactions import Events, Snapshot
from priora.data.paging import scratch_array
from priora.store.database import Store
from priora.store.reading import snapshots
from priora_trainer.execution import cluster
from priora_trainer.execution.partitions import Parts, first, inline, runs_of
from priora_trainer.jobs.distribution import Distributor
from priora_trainer.jobs.specs import nonempty
from priora_trainer.log import Log

_MAX_EVENTS_IN_MEMORY = 5_000_000
_COLUMNS = "user_index", "item_index", "event_index", "rating", "timestamp"


class LocalAccess:
    """The log in the trainer. A large one waits in files, since a fit needs only its matrix."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._home, self._threads, self._store = settings.home, settings.threads, store

    def read(self, live: Artifact | None) -> Log:
        """The stored log, of which the live version's history may hold most."""
        snapshot = nonempty(snapshots.read_snapshot(self._store, live, self._threads))
        return snapshot if len(snapshot.events) <= _MAX_EVENTS_IN_MEMORY else _in_files(snapshot, self._home)

    def distribute(self, snapshot: Snapshot) -> Log:
        """Put another snapshot where the log is."""
        return snapshot

    def fetch(self, log: Log) -> Snapshot:
        """What `read` gave, in this process, to become a version's history."""
        return cast(Snapshot, log)


class _ClusterAccess(LocalAccess):
    """The log on a cluster. On its way there and back, it passes through the trainer's disk."""

    def __init__(self, settings: Settings, store: Store, distributor: Distributor) -> None:
        super().__init__(settings, store)
        self._distributor = distributor

    def read(self, live: Artifact | None) -> Log:
        allocate = partial(scratch_array, self._home)
        return self.distribute(nonempty(snapshots.read_ungrouped(self._store, live, self._threads, allocate)))

    def distribute(self, snapshot: Snapshot) -> Log:
        return self._distributor.distribute(snapshot)

    def fetch(self, log: Log) -> Snapshot:
        return _in_files(replace(log, arrival=None), self._home)


@contextmanager
def log_access(
    settings: Settings,
    store: Store,
    address: str | None,
    on_workers: cluster.OnWorkers = lambda sentence: None,
) -> Iterator[LocalAccess]:
    """Access to the log on the Dask cluster at `address`, or with none, in this process."""
    if not address:
        yield LocalAccess(settings, store)
        return
    with (
        cluster.connect(address, on_workers, partial(scratch_array, settings.home)) as connected,
        Distributor(settings, store, connected) as distributor,
    ):
        yield _ClusterAccess(settings, store, distributor)


def _in_files(log: Log, folder: Path) -> Snapshot:
    """The log as a snapshot that is mapped from files, which are written a partition at a time."""

    def mapped(column: Parts[Ints]) -> Ints:
        length, runs = runs_of(column)
        return in_unnamed_file(runs, length, folder)

    names, is_weighted = first(inline(lambda own: (own.event_names, own.weight is not None), log.events))
    stored = (*_COLUMNS, "weight") if is_weighted else _COLUMNS
    columns: dict[str, Any] = {name: mapped(inline(attrgetter(name), log.events)) for name in stored}
    arrival, sent = (None if column is None else mapped(column) for column in (log.arrival, log.sent_index))
    return log.with_columns(Events(**columns, event_names=names), arrival, sent)
