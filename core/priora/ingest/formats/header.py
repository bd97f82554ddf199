"""Where the data begins in a sheet or a text file, below any title and header."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from priora.ingest import names
from priora.ingest.options import Kind, Options

SAMPLE_ROWS = 100
_has_digit = re.compile(r"\d").search


class Header(NamedTuple):
    names: list[str] | None
    start: int  # the index of the first row that may hold data
    recognised: bool = False


def find_header(rows: Sequence[Sequence[str]], kind: Kind, options: Options) -> Header:
    """`rows` are the first few, empty ones included."""
    rows = [[cell.strip() for cell in row] for row in rows]
    first = next((at for at, row in enumerate(rows) if not _is_title(row)), None)
    if first is None:
        first = next((at for at, row in enumerate(rows) if any(row)), 0)
    if options.header is False or not rows:
        return Header(None, first)
    for at, row in enumerate(rows):
        # Further down, a number in the row shows it to be data that happens to hold such a word.
        if _names_the_ids(row, kind, options) and (
            at <= first or not any(cell[:1].isdecimal() for cell in row)
        ):
            return Header(list(row), at + 1, recognised=True)
    if options.header or _looks_like_names(rows[first], rows[first + 1 :], kind):
        return Header(list(rows[first]), first + 1)
    return Header(None, first)


def _is_title(row: Sequence[str]) -> bool:
    """An empty row, a comment or a phrase by itself. One bare ID is a row of data that lacks the rest."""
    filled = [cell for cell in row if cell]
    if not filled or re.match(r"#(\s|$)|sep=", filled[0]):
        return True
    return len(filled) == 1 and " " in filled[0]


def _names_the_ids(row: Sequence[str], kind: Kind, options: Options) -> bool:
    present = set(map(names.simplify, row))
    for field in names.FIELDS[kind].keys() & names.REQUIRED:
        given = options.columns.get(field, "0")
        known = names.FIELDS[kind][field] if given.isdecimal() else [frozenset([names.simplify(given)])]
        if not any(present & tier for tier in known):
            return False
    return True


def _looks_like_names(row: Sequence[str], below: Sequence[Sequence[str]], kind: Kind) -> bool:
    """A header in words that we do not know must not be stored as data."""
    known = {name for tiers in names.FIELDS[kind].values() for tier in tiers for name in tier}
    if not any(map(_has_digit, row)) and known.intersection(map(names.simplify, row)):
        return True
    below = [cells for cells in below if any(cells) and len(cells) == len(row)]
    numbered = [at for at in range(len(row)) if below and all(_has_digit(cells[at]) for cells in below)]
    return (
        bool(numbered)
        and not any(_has_digit(row[at]) for at in numbered)
        and not any(map(str.isdecimal, row))
    )
