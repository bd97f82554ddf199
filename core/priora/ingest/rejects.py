"""What becomes of the rows that failed their check."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from priora.errors import InvalidInput
from priora.ingest import writing
from priora.ingest.checking import Checked
from priora.ingest.mapping.columns import Columns
from priora.ingest.options import Options
from priora.ingest.table import Table
from priora.ingest.workspace import Workspace

_FAULTS_SHOWN = 10


def refuse_or_set_aside(
    work: Workspace, table: Table, chosen: Columns, checked: Checked, options: Options
) -> None:
    if not options.skip_invalid or not checked.good:
        gap = ". " if checked.bad == 1 else "\n"
        advice = " --skip-invalid imports the other rows." if checked.good else ""
        raise InvalidInput(f"{describe(work, table, checked)}{gap}Nothing was stored.{advice}")
    if options.rejects is not None:
        _write(work, table, chosen, options.rejects)


def describe(work: Workspace, table: Table, checked: Checked) -> str:
    first = f"SELECT line, fault FROM checked WHERE fault NOT NULL ORDER BY line LIMIT {_FAULTS_SHOWN}"
    shown = [f"{table.unit} {line}: {fault}" for line, fault in work.stream(first)]
    if checked.bad == 1:
        return shown[0]
    heading = f"{checked.bad:,} of {checked.bad + checked.good:,} rows are invalid:"
    more = [f"and {checked.bad - len(shown):,} more"] if checked.bad > len(shown) else []
    return "\n  ".join([heading, *shown, *more])


def _write(work: Workspace, table: Table, chosen: Columns, path: Path) -> None:
    """The bad rows after their line and cause, under a header with which they can be mended and imported."""
    uses = dict.fromkeys(chosen.tags, "tags") | {column: field for field, column in chosen.fields.items()}
    header = [name or uses.get(at) or table.label(at) for at, name in enumerate(table.names)]
    # A line that could not be split is quoted whole. Some of its cells might otherwise pass for a sound row.
    cells = (f"CASE WHEN split.fault IS NULL THEN {table.text(at)} END" for at in range(len(header)))
    rejected = f"""SELECT line::TEXT, concat_ws(': ', checked.fault, whole), {", ".join(cells)}
        FROM checked JOIN ({table.rows}) AS split USING (line)
        LEFT JOIN ({_unsplit(work, table)}) USING (line) WHERE checked.fault NOT NULL ORDER BY line"""
    writing.write_csv(work, path, [*writing.REJECTS_HEADER, *header], rejected)


def _unsplit(work: Workspace, table: Table) -> str:
    """A query of `line` and `whole`, for the lines that could not be split into cells."""

    def wanted() -> Iterator[tuple[int, str]]:
        lines, read = iter(table.lines()), 0
        for (number,) in work.stream(f"SELECT line FROM ({table.rows}) WHERE fault NOT NULL ORDER BY line"):
            yield from (
                (number, line.rstrip("\r\n")) for line in islice(lines, number - read - 1, number - read)
            )
            read = number

    return f"SELECT line::BIGINT AS line, whole FROM {work.spool(wanted(), ['line', 'whole'])}"
