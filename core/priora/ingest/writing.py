"""Rows to CSV, TSV, JSON or Parquet. The file appears whole or not at all."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from priora.errors import InvalidInput
from priora.ingest.workspace import Workspace, literal

Type = Literal["text", "integer", "number", "boolean", "time", "tags", "vector"]
"""A time is given in microseconds, and tags and vectors as JSON text."""

STANDARD_STREAM = Path("-")
EXPORTED: Mapping[str, Mapping[str, Type]] = {
    "interactions": {
        "user_id": "text",
        "item_id": "text",
        "event": "text",
        "rating": "number",
        "timestamp": "time",
        "event_id": "text",
    },
    "items": {"item_id": "text", "title": "text", "tags": "tags", "hidden": "boolean", "expires_at": "time"},
    "users": {"user_id": "text", "tags": "tags"},
}
REJECTS_HEADER = ["line", "cause"]

# A spreadsheet shows a cell as text if an apostrophe leads it. Text that begins so already gets one more.
_FORMULA = r"''*(\s*[=+\-@]|[\t\r])"


def write_csv(work: Workspace, path: Path, header: Sequence[str], query: str) -> None:
    """For a query of text columns, under names that may repeat."""
    names = ", ".join(f"{guarded(literal(name))} AS c{at}" for at, name in enumerate(header))
    cells = ", ".join(guarded(f"nullif(#{at + 1}, '')") for at in range(len(header)))
    folder_of(path)
    copy_to_file(
        work, f"SELECT {names} UNION ALL SELECT {cells} FROM ({query})", path, "FORMAT csv, HEADER false"
    )


def guarded(text: str) -> str:
    """SQL that keeps a spreadsheet from running text as a formula."""
    is_formula = rf"regexp_matches({text}, '^{_FORMULA}') AND NOT regexp_full_match({text}, '-\d+(\.\d+)?')"
    return f"CASE WHEN {is_formula} THEN '''' || {text} ELSE {text} END"


def unguarded(text: str) -> str:
    return f"CASE WHEN regexp_matches({text}, '^''{_FORMULA}') THEN {text}[2:] ELSE {text} END"


def is_our_header(header: Sequence[str]) -> bool:
    return list(header[:2]) == REJECTS_HEADER or list(header) in map(list, EXPORTED.values())


def folder_of(path: Path) -> Path | None:
    """Where the file can be prepared and then renamed, unless it is a stream."""
    if path.is_dir() or not path.parent.is_dir():
        raise InvalidInput(
            f"cannot write {path}: {'it is a' if path.is_dir() else 'there is no such'} folder"
        )
    return (
        None if path == STANDARD_STREAM or (path.exists() and not path.is_file()) else path.resolve().parent
    )


def copy_to_file(work: Workspace, query: str, path: Path, options: str) -> int:
    file = work.new_file()
    count: int = work.value(f"COPY ({query}) TO {literal(str(file))} ({options})")
    if folder_of(path):
        with file.open("rb") as written:
            os.fsync(written.fileno())
        shutil.move(file, path.resolve())
    else:
        with file.open("rb") as written, ExitStack() as stack:
            stream = sys.stdout.buffer if path == STANDARD_STREAM else stack.enter_context(path.open("wb"))
            shutil.copyfileobj(written, stream)
    return count
