"""An import from end to end: read, choose the columns, check every row, then store."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from priora.data.interactions import Interaction
from priora.errors import InvalidInput
from priora.ingest import checking, loading, rejects
from priora.ingest.formats import files
from priora.ingest.mapping import columns
from priora.ingest.options import Kind, Options
from priora.ingest.table import Table
from priora.ingest.workspace import Workspace, workspace
from priora.store.database import Store
from priora.store.interactions import imports

Reader = Callable[[Workspace], Table]

_SCRATCH = ".import-"
_NO_OPTIONS = Options()


class Watcher:
    """Is told how an import goes. This one does nothing with it."""

    def say(self, line: str) -> None:
        """What was found or chosen."""

    def progress(self, stage: str, done: int = 0, total: int | None = None) -> None:
        """The total is None where it is not known."""


_NOBODY = Watcher()


class Outcome(NamedTuple):
    added: int  # for items and users: new or changed
    duplicates: int
    rejected: int
    excluded: int
    rejects_file: str | None = None


def import_table(
    store: Store, read: Reader, kind: Kind, options: Options, watcher: Watcher = _NOBODY
) -> Outcome:
    with imports.acquire(store, lambda: watcher.progress("Waiting for another import")) as importer:
        # The system's temporary folder is often small, or in memory.
        store.home.mkdir(parents=True, exist_ok=True)
        for abandoned in store.home.glob(f"{_SCRATCH}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with workspace(store.home, _SCRATCH) as work:
            table, chosen, checked = _read_and_check(work, read, kind, options, watcher)
            if checked.bad:
                rejects.refuse_or_set_aside(work, table, chosen, checked, options)
            watcher.progress("Storing")
            progress = partial(watcher.progress, "Storing")
            if kind == "interactions":
                total, added = checked.good, loading.load_interactions(work, importer, checked, progress)
            else:
                gather_tags = chosen.has_one_tag_a_row(table)
                total, added = loading.load_entries(work, importer, checked, gather_tags, progress)
    rejects_file = str(options.rejects) if checked.bad and options.rejects else None
    return Outcome(added, total - added, checked.bad, checked.excluded, rejects_file)


def rehearse(read: Reader, kind: Kind, options: Options, watcher: Watcher) -> Outcome:
    """Read and check with no store, as if every valid row were new."""
    with workspace() as work:
        table, _, checked = _read_and_check(work, read, kind, options, watcher)
        if checked.bad:
            watcher.say(rejects.describe(work, table, checked))
    return Outcome(checked.good, 0, checked.bad, checked.excluded)


def read_interactions(path: Path, options: Options = _NO_OPTIONS) -> Iterator[Interaction]:
    """A file's rows, read and checked as an import would, with no store."""
    with workspace() as work:
        table = files.read_file(work, path, "interactions", options)
        checked = checking.check(work, table, columns.choose(table, "interactions", options), options)
        if checked.bad:
            raise InvalidInput(f"{path}: {rejects.describe(work, table, checked)}")
        cells = ", ".join(field if field in checked.fields else "NULL" for field in Interaction._fields)
        yield from map(Interaction._make, work.stream(f"SELECT {cells} FROM checked ORDER BY line"))


def _read_and_check(
    work: Workspace, read: Reader, kind: Kind, options: Options, watcher: Watcher
) -> tuple[Table, columns.Columns, checking.Checked]:
    watcher.progress("Reading")
    table = read(work)
    chosen = columns.choose(table, kind, options)
    watcher.say(f"Reading {kind}: {table.description}")
    for use, source in chosen.describe(table):
        watcher.say(f"  {use:<10} {source}")
    watcher.progress("Checking")
    checked = checking.check(work, table, chosen, options)
    for remark in checked.remarks:
        watcher.say(remark)
    return table, chosen, checked
