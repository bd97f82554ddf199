"""Putting a run's log on a cluster, by way of files in the model store that last as long as the run."""

from contextlib import ExitStack, nullcontext, suppress
from typing import IO
from uuid import uuid4

import numpy as np

from priora.config.settings import Settings
from priora.data.interactions import Snapshot
from priora.errors import DatabaseUnavailable, ModelStoreUnavailable
from priora.store.database import Store
from priora.store.models import discarded
from priora_trainer.execution import file_transfer, partition_files
from priora_trainer.execution.cluster import Cluster
from priora_trainer.execution.partition_files import ARRIVAL, SENT, USER, Source
from priora_trainer.execution.partitions import Distributed, collect, each, unzip
from priora_trainer.execution.threads import start_workers
from priora_trainer.log import Log


class Distributor(ExitStack):
    """Distributes snapshots. Their files are deleted when the block ends, or after a crash by a later run."""

    def __init__(self, settings: Settings, store: Store, cluster: Cluster) -> None:
        super().__init__()
        self._models_url, self._store, self._cluster = settings.models_url, store, cluster
        self.callback(self._delete_files)

    def distribute(self, snapshot: Snapshot) -> Log:
        """The same events on the workers, grouped by user. If they are mapped, they take no memory here."""
        events, sent = snapshot.events, snapshot.sent_index
        given = vars(events) | {ARRIVAL: snapshot.arrival, SENT: sent}
        columns = {name: column for name, column in given.items() if isinstance(column, np.ndarray)}
        sources = Distributed[Source](self._cluster, self._write(columns, len(snapshot.users)))
        with start_workers(1) as workers:
            read = each(partition_files.read, sources, events.event_names, workers)
        own, arrival, sent_index = unzip(read, 3)
        return snapshot.with_columns(own, arrival if ARRIVAL in columns else None, sent_index)

    def _write(self, columns: dict[str, np.ndarray], users: int) -> list[Source]:
        url, model_files, directory = self._models_url, self._store.files, f"log-{uuid4().hex[:16]}"
        workers = len(self._cluster.workers)
        partition_of, lengths = partition_files.cut_users(columns[USER], users, workers)
        with self._store.write() as connection:
            discarded.add(connection, [directory])
        is_shared = any(collect(partition_files.is_given, Distributed(self._cluster, [url] * workers)))
        folder, names = model_files.root.absolute() / directory, [f"{n}.arrow" for n in range(len(lengths))]
        with model_files.creating(directory) if is_shared else nullcontext():
            folder.mkdir(parents=True)
            # They stay open, so that they can be served even if another process deletes them.
            files: list[IO[bytes]] = [self.enter_context((folder / name).open("w+b")) for name in names]
            partition_files.write(columns, partition_of, files)
        channel = self.enter_context(file_transfer.serve(self._cluster.client, files))
        location = f"{model_files.location}/{directory}" if url else folder
        return [
            Source(f"{location}/{name}", url, channel, n, int(lengths[n])) for n, name in enumerate(names)
        ]

    def _delete_files(self) -> None:
        with suppress(DatabaseUnavailable, ModelStoreUnavailable):  # pruning tries again, and reports it
            discarded.delete_files(self._store)
