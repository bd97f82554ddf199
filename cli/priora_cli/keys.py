"""`priora keys`, which manages API keys."""

from typing import Annotated, Literal

import typer

from priora_cli.console import deployment, format_time, print_table, stderr, stdout

app = typer.Typer(name="keys", help="Create, list and revoke API keys.", no_args_is_help=True)

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="Who or what uses the key.")]
Scope = Annotated[Literal["read", "write", "admin"], typer.Option(help="Each includes those before it.")]


@app.command()
def create(name: NameArgument, scope: Scope = "write") -> None:
    """Print a new key. From then on the service asks every caller for one."""
    from priora.store import keys

    with deployment() as (_, store):
        stdout.print(keys.create(store, name, scope))
    stderr.print(
        f"This {scope} key is not stored and cannot be shown again. Send it as `Authorization: Bearer KEY`."
    )


@app.command("list")
def list_keys() -> None:
    """Every key's name and scope."""
    from priora.store import keys

    with deployment() as (_, store):
        stored = keys.all_keys(store)
    rows = ([key.name, key.scope, format_time(key.created_at), format_time(key.revoked_at)] for key in stored)
    print_table(["Name", "Scope", "Created (UTC)", "Revoked (UTC)"], rows)


@app.command()
def revoke(name: NameArgument) -> None:
    """Stop a key from working, on every worker, with no restart."""
    from priora.store import keys

    with deployment() as (_, store):
        keys.revoke(store, name)
    stdout.print(f"Revoked {name}.")
