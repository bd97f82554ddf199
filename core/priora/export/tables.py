"""Exporting the stored interactions, items and users, and a model's factors."""

import json
from pathlib import Path

from priora.export.files import write_rows
from priora.ingest.options import Kind
from priora.ingest.output_files import EXPORT_COLUMNS
from priora.store.database import Store
from priora.store.interactions import log
from priora.store.models.registry import Version
from priora.store.reading import exports


def export(store: Store, path: Path, kind: Kind = "interactions", file_format: str | None = None) -> int:
    """Write all interactions, items or users to a file, and return the count."""
    columns = list(EXPORT_COLUMNS[kind])
    rows = exports.read_all(store, kind, columns)
    if "tags" in columns:
        at = columns.index("tags")
        rows = ((*row[:at], json.dumps(row[at], ensure_ascii=False), *row[at + 1 :]) for row in rows)
    return write_rows(path, EXPORT_COLUMNS[kind], rows, file_format)


def export_factors(
    store: Store, version: Version, id_column: str, path: Path, file_format: str | None = None
) -> int:
    """Write the factors of each `user_id` or `item_id` that is not erased or deleted. Return the count."""
    model = store.files.load(version.directory).model
    side = model.users if id_column == "user_id" else model.items
    with store.read() as connection:
        purged = set(connection.scalars(log.purged_after(version.position, id_column)))
    template = f"[{','.join(['%.9g'] * side.factors.shape[1])}]"  # nine digits keep a float32 exact
    vectors = (template % tuple(row.tolist()) for row in side.factors)
    rows = (row for row in zip(side.ids, vectors, strict=True) if row[0] not in purged)
    return write_rows(path, {id_column: "text", "factors": "vector"}, rows, file_format)
