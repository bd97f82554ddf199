"""The store's rows, and a model's factors, to files."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from priora.export.files import write_rows
from priora.ingest.options import Kind
from priora.ingest.writing import EXPORTED
from priora.scoring.factor_model import Side
from priora.store.database import Store
from priora.store.reading import exports


def export(store: Store, path: Path, kind: Kind = "interactions", file_format: str | None = None) -> int:
    columns = list(EXPORTED[kind])
    rows: Iterable[Sequence[object]] = exports.read_all(store, kind, columns)
    if "tags" in columns:
        at = columns.index("tags")
        rows = ((*row[:at], json.dumps(row[at], ensure_ascii=False), *row[at + 1 :]) for row in rows)
    return write_rows(path, EXPORTED[kind], rows, file_format)


def export_factors(side: Side, id_column: str, path: Path, file_format: str | None = None) -> int:
    """Nine digits give back every float32 exactly."""
    template = f"[{','.join(['%.9g'] * side.factors.shape[1])}]"
    vectors = (template % tuple(row.tolist()) for row in side.factors)
    return write_rows(
        path, {id_column: "text", "factors": "vector"}, zip(side.ids, vectors, strict=True), file_format
    )
