"""Probes and metrics."""

import asyncio
from http import HTTPStatus
from typing import Literal

from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from typing_extensions import TypedDict

from priora.recommend.answers import documented
from priora_service.http.routing import MetricsDep, WorkerDep, router

reads = router("Health", "read")


class Liveness(TypedDict):
    status: Literal["ok"]


@documented(status="ok", database=True, stale_seconds=0.1)
class Readiness(Liveness):
    database: bool
    """While it is false, reads are answered from memory and writes get 503."""
    stale_seconds: float
    """How long ago this worker last had every write. It is normally about 0.1."""


@reads.get("/health/live")
async def check_liveness() -> Liveness:
    return {"status": "ok"}


@reads.get("/health/ready")
async def check_readiness(worker: WorkerDep) -> Readiness:
    """200 once the live models are loaded and caught up with the log, even if there are none."""
    if not worker.is_ready:
        raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, "the models are still loading")
    return {"status": "ok", "database": worker.outage is None, "stale_seconds": worker.stale_seconds}


@reads.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(worker: WorkerDep, metrics: MetricsDep) -> PlainTextResponse:
    """For Prometheus. The figures cover every worker of this service."""
    metrics.observe_worker(worker)
    text = await asyncio.to_thread(metrics.exposition, None if worker.outage else worker.store)
    return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
