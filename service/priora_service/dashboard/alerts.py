"""Alerts: whatever is wrong with a deployment, in sentences for the dashboard."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from typing_extensions import TypedDict

from priora.errors import DatabaseUnavailable
from priora.recommend.answers import documented
from priora.store import key_values
from priora.store.database import Store
from priora.store.models import registry, runs
from priora_service.live.worker import Worker

_NOTABLE_LAG_SECONDS = 10
_DECIDED: tuple[runs.Status, ...] = ("published", "held", "refused", "failed")


@documented(severity="error", model="default", message="The last training run failed: the disk is full")
class Trouble(TypedDict):
    severity: Literal["error", "warning"]
    model: str | None
    """Null if it concerns the whole deployment."""
    message: str


Alert = Trouble  # the class keeps its released name, which is in OpenAPI and so in generated clients


def current_alerts(worker: Worker) -> list[Alert]:
    """Every alert that holds now, errors first."""
    found = list(_of_worker(worker))
    if not worker.outage:
        with suppress(DatabaseUnavailable):  # the worker is about to notice, and will then report it
            found += _of_store(worker.store)
    return sorted(found, key=lambda alert: alert["severity"] != "error")


def _of_worker(worker: Worker) -> Iterator[Alert]:
    if worker.outage:
        yield _error(f"{_sentence(worker.outage)} Recommendations go on from memory, and writes are refused.")
    elif (lag := worker.models.lag_seconds) > _NOTABLE_LAG_SECONDS:
        yield _warning(f"This worker is {lag:.0f} seconds behind the log, so lists may miss recent clicks.")
    for name, cause in worker.models.refused.copy().items():
        yield _error(_sentence(cause), name)


def _of_store(store: Store) -> Iterator[Alert]:
    models, waiting = registry.all_models(store), runs.recent(store, statuses=["queued"])
    if key_values.scheduler_is_running(store):
        if cause := key_values.get(store, key_values.SCHEDULER).get("source_error"):
            yield _error(f"A source could not be read: {cause}.")
    elif waiting:
        yield _warning("A training run is waiting, but no scheduler is running. Start `priora schedule`.")
    elif models:
        yield _warning("No scheduler is running, so nothing will be retrained. Start `priora schedule`.")
    # A model whose first run failed has runs and nothing else.
    for name in sorted({model.name for model in models} or {run.model for run in runs.recent(store)}):
        yield from _of_last_run(store, name)
    for model in models:
        yield from _of_live_version(store, model)


def _of_last_run(store: Store, name: str) -> Iterator[Alert]:
    for run in runs.recent(store, name, _DECIDED, limit=1):
        if run.status == "failed":
            yield _error(f"The last training run failed: {run.cause}", name)
        elif run.status == "refused" and not _was_promoted(store, name, run.version):
            yield _warning(f"The gate refused version {run.version}. {run.cause}", name)


def _was_promoted(store: Store, name: str, number: int | None) -> bool:
    return any(v.version == number and v.promoted_at for v in registry.all_versions(store, name))


def _of_live_version(store: Store, model: registry.Model) -> Iterator[Alert]:
    if model.live_version is None:
        return
    if model.pinned:
        pinned = f"It was rolled back to version {model.live_version}, and stays there until it is released."
        yield _warning(pinned, model.name)
    for warning in registry.get_version(store, model.name).metrics.get("warnings", ()):
        yield _warning(warning, model.name)


def _error(message: str, model: str | None = None) -> Alert:
    return {"severity": "error", "model": model, "message": message}


def _warning(message: str, model: str | None = None) -> Alert:
    return {"severity": "warning", "model": model, "message": message}


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:].rstrip('.')}."
