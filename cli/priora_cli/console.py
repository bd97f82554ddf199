"""Options and output that commands share. Results go to standard output, the rest to standard error."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from priora import clock
from priora.config.settings import Settings, load_settings

if TYPE_CHECKING:
    from priora.store.database import Store

# Markup is off so that users' text, such as an ID of "[red]", stays text.
stdout = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
stderr = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

ModelOption = Annotated[str, typer.Option("--model", metavar="NAME", help="The named model.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


@contextmanager
def deployment(**flags: Any) -> Iterator[tuple[Settings, "Store"]]:
    """Load the settings, with these flags on top, and open their store."""
    from priora_migrations import open_store

    settings = load_settings(**flags)
    with closing(open_store(settings)) as store:
        yield settings, store


def progress_bar() -> Progress:
    """A progress bar on standard error, shown only on a terminal."""
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal)


def format_time(microseconds: int | None) -> str:
    return "" if microseconds is None else f"{clock.to_datetime(microseconds):%Y-%m-%d %H:%M:%S}"


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else str(cell) for cell in row))
    # In a pipe there is no width to fit, and a wrapped row is hard to grep.
    width = None if stdout.is_terminal else 10_000
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)
