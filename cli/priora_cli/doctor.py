"""`priora doctor`."""

from contextlib import closing
from dataclasses import asdict

import typer

from priora_cli.console import JsonOption, print_json, stdout

app = typer.Typer()


@app.command()
def doctor(as_json: JsonOption = False) -> None:
    """Check a deployment, and say what to do about each problem. It exits with 1 if there is an error."""
    from priora_cli import diagnosis

    results = []
    with closing(diagnosis.run()) as checks:
        for result in checks:
            results.append(result)
            if not as_json:
                stdout.print(f"{result.status:<8}{result.check:<14}{result.finding}")
                if result.advice:
                    stdout.print(f"{'':<22}{result.advice}")
    if as_json:
        print_json(list(map(asdict, results)))
    raise typer.Exit(int(any(result.status == "error" for result in results)))
