"""What becomes of the rows that failed their check."""

from pathlib import Path

from priora.errors import InvalidInput
from priora.ingest import writing
from priora.ingest.checking import Checked
from priora.ingest.columns import Columns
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
    rejected = f"""SELECT line::TEXT, checked.fault, {", ".join(map(table.text, range(len(header))))}
        FROM checked JOIN ({table.rows}) USING (line) WHERE checked.fault NOT NULL ORDER BY line"""
    writing.write_csv(work, path, [*writing.REJECTS_HEADER, *header], rejected)
