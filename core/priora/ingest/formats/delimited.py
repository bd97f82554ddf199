"""CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from priora.errors import InvalidInput
from priora.ingest import names
from priora.ingest.formats.header import SAMPLE_ROWS, Header, find_header
from priora.ingest.formats.text import LONGEST_LINE, Text
from priora.ingest.options import Kind, Options
from priora.ingest.table import MOST_COLUMNS, Table, cell_names, spool_cells
from priora.ingest.workspace import Workspace, literal, read_text
from priora.ingest.writing import is_our_header

if TYPE_CHECKING:
    from _csv import Reader

_DELIMITERS = {"::": "'::'", "\t": "tabs", ";": "semicolons", ",": "commas", "|": "'|'", " ": "spaces"}
_SPARE_SPACES = re.compile(r"^ +| +$|(?<= ) +", re.MULTILINE)


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header: Header
    header_lines: int
    width: int
    widest: int  # rows may go on this far with empty cells
    regularity: float  # the share of the sampled rows that fit
    exported: bool

    @property
    def merit(self) -> tuple[float, ...]:
        """Spaces also part words and tabs seldom do, so the width decides only among the others."""
        fits = self.regularity > 0.5 and (self.width > 1 or self.header.recognised)
        rank = {"::": 2, "\t": 2, " ": 0}.get(self.delimiter, 1)
        return self.header.recognised, fits, self.width > 1, rank, self.regularity, self.width

    @property
    def misfit(self) -> str:
        return f"does not have {self.width} columns"


def read_delimited(work: Workspace, text: Text, kind: Kind, options: Options) -> Table:
    head = list(islice(text.lines(), SAMPLE_ROWS))
    candidates = [options.delimiter] if options.delimiter else _DELIMITERS
    layout = max(
        (_lay_out(head, delimiter, kind, options) for delimiter in candidates), key=lambda c: c.merit
    )
    if layout.widest > MOST_COLUMNS:
        raise InvalidInput(f"the file has more than {MOST_COLUMNS:,} columns")
    # DuckDB splits lines several times faster, but drops the rest of a file after an unclosed quote.
    if len(layout.delimiter) == 1 and any('"' in block for block in text.blocks()):
        rows = spool_cells(work, _parse_quoted(text, layout), layout.width)
    else:
        rows = _split_plain(work, text, layout)
    header = layout.header.names or names.MOVIELENS.get((kind, layout.delimiter, layout.width))
    where = f"header on line {layout.header_lines}" if layout.header.names else "no header"
    if not header and head and head[0].strip().split(layout.delimiter) == list(map(str, range(layout.width))):
        where += " (line 1 is read as data; if it is a data frame's column numbers, pass --header)"
    return Table(
        rows,
        header[: layout.width] if header else [""] * layout.width,
        f"separated by {_DELIMITERS.get(layout.delimiter, repr(layout.delimiter))}, {where}",
        has_header=bool(header),
        cells="exported" if layout.exported else "typed",
        lines=text.lines,
    )


def _lay_out(head: Sequence[str], delimiter: str, kind: Kind, options: Options) -> _Layout:
    sample = list(_sample(head, delimiter))
    rows = [row for _, row in sample]
    header = find_header(rows, kind, options)
    data = [row for row in rows[header.start :] if any(map(str.strip, row))]
    usual = Counter(map(len, data)).most_common(1)[0][0] if data else 1
    filled = [header.names] if header.names else [row for row in data if len(row) == usual]
    width = max((at + 1 for row in filled for at, cell in enumerate(row) if cell.strip()), default=1)
    padded = not any(cell.strip() for row in data if len(row) == usual for cell in row[width:])
    widest = max(len(header.names or ()), width, usual if padded else 0)
    if not header.names:
        width = max(width, min(usual, len(names.BY_POSITION[kind])))  # a column may fill only further down
    elif not padded:
        width = widest  # the last columns have values and no name
    regularity = sum(width <= len(row) <= widest for row in data) / len(data) if data else 1
    header_lines = sample[header.start - 1][0] if header.start else 0
    exported = bool(header.names) and is_our_header(head[header_lines - 1].rstrip("\r\n").split(delimiter))
    return _Layout(delimiter, header, header_lines, width, widest, regularity, exported)


def _sample(head: Sequence[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Rows with the line on which each ends."""
    if len(delimiter) > 1:
        yield from enumerate((line.rstrip("\r\n").split(delimiter) for line in head), 1)
        return
    reader = _reader(head, delimiter, strict=False)
    with suppress(csv.Error):
        yield from ((reader.line_num, row) for row in reader)


def _reader(lines: Iterable[str], delimiter: str, strict: bool, padded: bool = True) -> "Reader":
    csv.field_size_limit(LONGEST_LINE)
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=padded)


def _parse_quoted(text: Text, layout: _Layout) -> Iterator[Sequence[object]]:
    lines = islice(text.lines(), layout.header_lines, None)
    reader = _reader(
        lines, layout.delimiter, strict=True, padded=layout.delimiter == " " or not layout.exported
    )
    width, widest, padding = layout.width, layout.widest, [""] * layout.width
    first = line = layout.header_lines + 1
    while True:
        try:
            for row in reader:
                fits = len(row) == width or (width < len(row) <= widest and not any(row[width:]))
                fault = "" if fits or not any(map(str.strip, row)) else layout.misfit
                yield line, fault, *(row if len(row) == width else (row + padding)[:width])
                line = first + reader.line_num
            return
        except csv.Error:
            if first + reader.line_num > line + 1:
                raise InvalidInput(
                    f"line {line} opens a quote that is not closed, so the rows after it cannot be told apart"
                ) from None
            yield line, "has a stray quote; a quote inside quotes is written twice", *padding
            line += 1


def _split_plain(work: Workspace, text: Text, layout: _Layout) -> str:
    blocks = text.blocks(skip=layout.header_lines)
    if layout.delimiter == " ":
        blocks = map(_squeeze, blocks)
    cells = cell_names(layout.widest + 1)
    dialect = f"delim = {literal(layout.delimiter)}, quote = '', null_padding = true, strict_mode = false"
    source = read_text(text.save(work, blocks, blank_line=layout.delimiter), cells, dialect)
    misfits = [f"{cells[layout.width - 1]} IS NULL", f"{cells[-1]} IS NOT NULL"]
    misfits += [f"trim({cell}) <> ''" for cell in cells[layout.width : -1]]
    return f"""
        SELECT {layout.header_lines} + row_number() OVER () AS line,
            CASE WHEN {" OR ".join(misfits)} THEN
                CASE WHEN trim(concat({", ".join(cells)}), ' \t\x1a') <> '' THEN {literal(layout.misfit)} END
            END AS fault,
            {", ".join(cells[: layout.width])}
        FROM {source}"""


def _squeeze(block: str) -> str:
    aligned = block.startswith(" ") or any(run in block for run in ("  ", " \n", "\n "))
    return _SPARE_SPACES.sub("", block) if aligned else block
