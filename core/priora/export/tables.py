"""Exporting the stored interactions, items and users, and a model's factors."""

import json
from pathlib import Path

from priora.export.files import write_rows
from priora.ingest.options import Kind
from priora.ingest.output_files import EXPORT_COLUMNS
from priora.scoring.factor_model import Side
from priora.store.database import Store
from priora.store.reading import exports


def export(store: Store, path: Path, kind: Kind = "interactions", file_format: str | None = None) -> int:
    """Write all interactions, items or users to a file, and return the count."""
    columns = list(EXPORT_COLUMNS[kind])
    rows = exports.read_all(store, kind, columns)
    if "tags" in columns:
        at = columns.index("tags")
        rows = ((*row[:at], json.dumps(row[at], ensure_ascii=False), *row[at + 1 :]) for row in rows)
    return write_rows(path, EXPORT_COLUMNS[kind], rows, file_format)


def export_factors(side: Side, id_column: str, path: Path, file_format: str | None = None) -> int:
    """Write the users' or items' factors with their IDs, and return the count."""
    template = f"[{','.join(['%.9g'] * side.factors.shape[1])}]"  # nine digits keep a float32 exact
    vectors = (template % tuple(row.tolist()) for row in side.factors)
    rows = zip(side.ids, vectors, strict=True)
    return write_rows(path, {id_column: "text", "factors": "vector"}, rows, file_format)
