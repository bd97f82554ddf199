"""Probes and metrics."""

import asyncio
from http import HTTPStatus
from typing import Literal

from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from typing_extensions import TypedDict

from priora.recommend.answers import documented
from priora_service.http.routing import Here, router

reads = router("Health", "read")


class Liveness(TypedDict):
    status: Literal["ok"]


@documented(status="ok", database=True)
class Readiness(Liveness):
    database: bool
    """While it is false, reads are answered from memory and writes get 503."""


@reads.get("/health/live")
async def check_liveness(worker: Here) -> Liveness:
    return {"status": "ok"}


@reads.get("/health/ready")
async def check_readiness(worker: Here) -> Readiness:
    """200 once the live models are loaded and caught up with the log, even if there are none."""
    if not worker.is_warm:
        raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, "the models are still loading")
    return {"status": "ok", "database": worker.outage is None}


@reads.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(worker: Here) -> PlainTextResponse:
    """For Prometheus. The figures cover every worker of this service."""
    worker.metrics.observe_worker(worker.models, worker.outage is None)
    text = await asyncio.to_thread(worker.metrics.exposition, None if worker.outage else worker.store)
    return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
