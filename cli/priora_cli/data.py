"""Getting data in and out."""

import typer

from priora_cli import exporting, importing

app = typer.Typer()
app.add_typer(importing.app)
app.add_typer(exporting.app)
