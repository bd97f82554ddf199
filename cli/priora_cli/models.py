"""`priora models`, which lists and manages versions and training runs."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from priora import clock
from priora.config.settings import DEFAULT_MODEL
from priora_cli import console
from priora_cli.console import JsonOption, ModelOption, deployment, format_time, stderr, stdout

if TYPE_CHECKING:
    from priora.store.models.registry import Model, Version
    from priora.store.models.runs import TrainingRun

app = typer.Typer(
    name="models", help="List versions and runs; promote, roll back, prune and delete.", no_args_is_help=True
)

_MAX_INT = 2**31 - 1
VersionArgument = Annotated[
    int | None, typer.Argument(min=1, max=_MAX_INT, metavar="[VERSION]", show_default=False)
]
KeepOption = Annotated[
    int | None, typer.Option(min=1, help="Versions to keep, the live one included. Default: keep_versions.")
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
        console.print_json([_describe(each, version) for each, version in found])
    elif not found:
        stderr.print("No model has been trained yet. `priora train` trains one.")
    else:
        headings = "Model", "Version", "State", "Algorithm", "Trained (UTC)", "Interactions", "Gate"
        console.print_table(headings, (_version_row(each, version) for each, version in found))


@app.command()
def show(
    version: VersionArgument = None, model: ModelOption = DEFAULT_MODEL, as_json: JsonOption = False
) -> None:
    """A version's settings, metrics and verdict, as JSON. By default, the live one's."""
    from priora.store.models import registry

    with deployment() as (_, store):
        named, stored = registry.get_model(store, model), registry.get_version(store, model, version)
    console.print_json(_describe(named, stored))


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
def prune(keep: KeepOption = None, model: FilterOption = None) -> None:
    """Delete old versions and their files."""
    from priora.store.models import registry

    with deployment(keep_versions=keep) as (settings, store):
        for name in [each.name for each in registry.all_models(store)] if model is None else [model]:
            deleted = registry.prune(store, name, settings.keep_versions)
            listed = f"versions {', '.join(map(str, deleted))}" if deleted else "nothing"
            stdout.print(f"{name}: deleted {listed}.")


@app.command()
def delete(model: ModelOption) -> None:
    """Delete a model with its versions, files and runs. The interactions stay."""
    from priora.store.models import registry

    with deployment() as (settings, store):
        count = len(registry.delete(store, model))
    stdout.print(f"Deleted model {model} and its {count} version{'s' * (count != 1)}.")
    if model in settings.models:
        stderr.print(f"Remove [models.{model}] from priora.toml, or the scheduler will train it again.")


@app.command("runs")
def list_runs(
    model: FilterOption = None,
    limit: Annotated[int, typer.Option(min=1, max=_MAX_INT, help="How many to show.")] = 20,
    as_json: JsonOption = False,
) -> None:
    """The latest training runs, with the cause of each failure and any warnings about the data."""
    from priora.store.models import runs

    with deployment() as (_, store):
        recent = runs.recent(store, model, limit=limit)
    if as_json:
        console.print_json(list(map(_describe_run, recent)))
    else:
        headings = "Run", "Model", "Trigger", "Requested (UTC)", "Status", "Version", "Cause", "Warnings"
        console.print_table(headings, map(_run_row, recent))


def _describe_run(run: "TrainingRun") -> dict[str, Any]:
    fields = {name: value for name, value in asdict(run).items() if name != "anomalies"}
    return {**_with_readable_times(fields), "warnings": run.warnings}


def _run_row(run: "TrainingRun") -> list[object]:
    requested = format_time(run.requested_at)
    return [
        run.run_id,
        run.model,
        run.trigger,
        requested,
        run.status,
        run.version,
        run.cause,
        " ".join(run.warnings),
    ]


def _version_row(model: "Model", version: "Version") -> list[object]:
    state, trained = _state(model, version), format_time(version.created_at)
    interactions = version.metrics.get("data", {}).get("interactions")
    gate = "passed" if version.passed else " ".join(version.reasons)
    return [version.model, version.version, state, version.algorithm, trained, interactions, gate]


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
