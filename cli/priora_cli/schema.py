"""`priora migrate`, which upgrades the database's schema."""

from contextlib import closing

import typer

from priora.config.settings import load_settings
from priora_cli.console import stdout

app = typer.Typer()


@app.command()
def migrate() -> None:
    """Create the database's tables, or upgrade them to this version of Priora."""
    import priora_migrations
    from priora.store.database import Store

    with closing(Store(load_settings())) as store:
        before = priora_migrations.migrate(store)
    already = "already " if before == priora_migrations.HEAD else ""
    stdout.print(f"The database {already}has schema {priora_migrations.HEAD}.")
