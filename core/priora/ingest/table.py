"""The one form that every file and query is read into: numbered rows of text."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from priora.ingest.output_files import unescape_formula
from priora.ingest.workspace import Workspace

CellStyle = Literal["loose", "exported", "exact"]
"""Loose cells may be padded with spaces. Exported ones are exact, except that formulas are escaped."""

MAX_COLUMNS = 2_000
_PADDING = r"^[\s\pZ\x{feff}]+|[\s\pZ]+$|^\\N$"  # \N is how MySQL and PostgreSQL write a null


@dataclass(frozen=True)
class Table:
    """A file or query result as text, in `rows`: a DuckDB query of line, fault, c0, c1 and so on.

    `fault` says why a row could not be split into cells. An empty cell is '', and an omitted one is NULL.
    """

    rows: str
    names: Sequence[str]
    description: str
    has_header: bool = True
    cells: CellStyle = "exact"
    unit: str = "line"  # what messages call a row
    unfit_for_id: Sequence[str] = ()  # for each column, SQL for whether a cell's type cannot be an ID
    lines: Callable[[], Iterable[str]] = tuple  # a text file's original lines

    def text(self, column: int) -> str:
        """SQL for a column's text, with padding or escaping removed."""
        cell = f"c{column}"
        if self.cells == "loose":
            bare = f"regexp_replace({cell}, '{_PADDING}', '', 'g')"
            return f"CASE WHEN regexp_matches({cell}, '{_PADDING}') THEN {bare} ELSE {cell} END"
        return unescape_formula(cell) if self.cells == "exported" else cell

    def label(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"


def cell_names(width: int) -> list[str]:
    return [f"c{column}" for column in range(width)]


def spool_cells(work: Workspace, rows: Iterable[Sequence[object]], width: int) -> str:
    """Write rows of line, fault and cells to disk, and return the query for a Table's `rows`."""
    spooled = work.spool(rows, ["line", "fault", *cell_names(width)])
    return f"SELECT * REPLACE (line::BIGINT AS line, nullif(fault, '') AS fault) FROM {spooled}"


def as_text(value: object) -> str:
    """A typed cell of a workbook or a database, as a text file would have it."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float | Decimal) and abs(float(value)) < 2**53 and value == int(value):
        return str(int(value))
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str)
    return value.hex() if isinstance(value, bytes) else str(value)
