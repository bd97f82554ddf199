"""`priora models`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from priora import clock
from priora.config.settings import DEFAULT_MODEL
from priora_cli.console import (
    JsonOption,
    ModelOption,
    deployment,
    format_time,
    print_json,
    print_table,
    stderr,
    stdout,
)

if TYPE_CHECKING:
    from priora.store.models.registry import Model, Version

app = typer.Typer(
    name="models", help="List versions and runs; promote, roll back and prune.", no_args_is_help=True
)

_LARGEST = 2**31 - 1
VersionArgument = Annotated[
    int | None, typer.Argument(min=1, max=_LARGEST, metavar="[VERSION]", show_default=False)
]
FilterOption = Annotated[str | None, typer.Option("--model", metavar="NAME", help="Only this named model.")]


@app.command("list")
def list_versions(model: FilterOption = None, as_json: JsonOption = False) -> None:
    """Every stored version, the newest first."""
    from priora.store.models import registry

    with deployment() as (_, store):
        named = registry.all_models(store) if model is None else [registry.get_model(store, model)]
        found = [(each, version) for each in named for version in registry.all_versions(store, each.name)]
    if as_json:
        print_json([_describe(each, version) for each, version in found])
    elif not found:
        stderr.print("No model has been trained yet. `priora train` trains one.")
    else:
        print_table(
            ["Model", "Version", "State", "Algorithm", "Trained (UTC)", "Interactions", "Gate"],
            (
                [
                    v.model,
                    v.version,
                    _state(each, v),
                    v.algorithm,
                    format_time(v.created_at),
                    v.metrics.get("data", {}).get("interactions"),
                    "passed" if v.passed else " ".join(v.reasons),
                ]
                for each, v in found
            ),
        )


@app.command()
def show(
    version: VersionArgument = None, model: ModelOption = DEFAULT_MODEL, as_json: JsonOption = False
) -> None:
    """A version's settings, metrics and verdict, as JSON. By default, the live one's."""
    from priora.store.models import registry

    with deployment() as (_, store):
        print_json(_describe(registry.get_model(store, model), registry.get_version(store, model, version)))


@app.command()
def promote(version: VersionArgument = None, model: ModelOption = DEFAULT_MODEL) -> None:
    """Make a version live and end any rollback. By default, the newest that passed the gate."""
    from priora.store.models import registry

    with deployment() as (_, store):
        stdout.print(f"Version {registry.promote(store, model, version).version} of {model} is live.")


@app.command()
def rollback(version: VersionArgument = None, model: ModelOption = DEFAULT_MODEL) -> None:
    """Go back to a version, by default the one before the live one, and stay there until released."""
    from priora.store.models import registry

    with deployment() as (_, store):
        live = registry.roll_back(store, model, version)
    stdout.print(f"Version {live.version} of {model} is live until `priora models release` or `promote`.")


@app.command()
def release(model: ModelOption = DEFAULT_MODEL) -> None:
    """End a rollback: the next version that passes the gate goes live."""
    from priora.store.models import registry

    with deployment() as (_, store):
        registry.release(store, model)
    stdout.print(f"The next version of {model} that passes the gate will go live.")


@app.command()
def prune(
    keep: Annotated[
        int | None,
        typer.Option(min=1, help="Versions to keep, the live one included. Default: keep_versions."),
    ] = None,
    model: FilterOption = None,
) -> None:
    """Delete old versions and their files."""
    from priora.store.models import registry

    with deployment(keep_versions=keep) as (settings, store):
        for name in [each.name for each in registry.all_models(store)] if model is None else [model]:
            deleted = registry.prune(store, name, settings.keep_versions)
            stdout.print(
                f"{name}: deleted {'versions ' + ', '.join(map(str, deleted)) if deleted else 'nothing'}."
            )


@app.command("runs")
def list_runs(
    model: FilterOption = None,
    limit: Annotated[int, typer.Option(min=1, max=_LARGEST, help="How many to show.")] = 20,
    as_json: JsonOption = False,
) -> None:
    """The latest training runs, with the cause of each failure."""
    from priora.store.models import runs

    with deployment() as (_, store):
        recent = runs.recent(store, model, limit=limit)
    if as_json:
        print_json([_with_readable_times(asdict(run)) for run in recent])
    else:
        print_table(
            ["Run", "Model", "Trigger", "Requested (UTC)", "Status", "Version", "Cause"],
            (
                [r.run_id, r.model, r.trigger, format_time(r.requested_at), r.status, r.version, r.cause]
                for r in recent
            ),
        )


def _state(model: "Model", version: "Version") -> str:
    if version.version == model.live_version:
        return "live, pinned" if model.pinned else "live"
    return "retired" if version.promoted_at is not None else "held" if version.passed else "refused"


def _describe(model: "Model", version: "Version") -> dict[str, Any]:
    return {"state": _state(model, version), **_with_readable_times(asdict(version))}


def _with_readable_times(record: dict[str, Any]) -> dict[str, Any]:
    return {
        name: clock.to_datetime(value).isoformat() if name.endswith("_at") and value is not None else value
        for name, value in record.items()
    }
