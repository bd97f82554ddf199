"""The one form that every file and query is read into: numbered rows of text."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from priora.ingest.workspace import Workspace
from priora.ingest.writing import unguarded

MOST_COLUMNS = 2_000
_PADDING = r"^[\s\pZ\x{feff}]+|[\s\pZ]+$|^\\N$"  # \N is how MySQL and PostgreSQL write a null


@dataclass(frozen=True)
class Table:
    """`rows` is a query with the columns line, fault, c0, c1 and so on.

    `fault` says why a row could not be split into cells. A cell is '' where it is empty, and NULL where
    the row leaves it out.
    """

    rows: str
    names: Sequence[str]
    description: str
    has_header: bool = True
    # Typed cells may be padded with spaces; exported ones are exact but for the guard against formulas.
    cells: Literal["typed", "exported", "exact"] = "exact"
    unit: str = "line"
    unfit_for_id: Sequence[str] = ()  # where a format has types: for each column, a condition in SQL
    lines: Callable[[], Iterable[str]] = tuple  # of a text file, as they stand

    def text(self, column: int) -> str:
        """SQL for what a cell means."""
        cell = f"c{column}"
        if self.cells == "typed":
            bare = f"regexp_replace({cell}, '{_PADDING}', '', 'g')"
            return f"CASE WHEN regexp_matches({cell}, '{_PADDING}') THEN {bare} ELSE {cell} END"
        return unguarded(cell) if self.cells == "exported" else cell

    def label(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"


def cell_names(width: int) -> list[str]:
    return [f"c{column}" for column in range(width)]


def spool_cells(work: Workspace, rows: Iterable[Sequence[object]], width: int) -> str:
    """A Table's `rows`, from sequences of line, fault and cells."""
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
