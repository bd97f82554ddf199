"""The application, and its OpenAPI description."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi_offline import FastAPIOffline
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException
from starlette.responses import Response

from priora.config.settings import Settings
from priora.store.database import Store
from priora_service.dashboard import files
from priora_service.http import errors
from priora_service.http.keys import STATIC, is_public
from priora_service.http.middleware import Gateway
from priora_service.live.worker import Worker
from priora_service.routes import catalogue, health, interactions, models, overview, recommendations

_ROUTERS = [
    recommendations.reads,
    interactions.writes,
    interactions.reads,
    catalogue.writes,
    catalogue.reads,
    models.reads,
    models.administration,
    overview.reads,
    health.reads,
]


def create_app(settings: Settings) -> FastAPI:
    """The database must have its tables."""
    worker = Worker(settings, Store(settings))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(worker.store):
            async with worker.running():
                yield

    app = FastAPIOffline(
        title="Priora",
        summary="Recommendations that are current to the last click.",
        version=version("priora"),
        redoc_url=None,
        static_url=f"{STATIC}docs",
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=lifespan,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers={HTTPException: _as_problem},
    )
    app.state.worker = worker
    for router in _ROUTERS:
        app.router.routes.extend(router.routes)
    app.router.routes.extend(files.routes)
    app.middleware_stack = Gateway(app.build_middleware_stack(), worker, app.routes)
    describe = app.openapi
    app.openapi = cache(lambda: _completed(describe()))  # type: ignore[method-assign]
    return app


def _as_problem(_: Request, error: HTTPException) -> Response:
    detail = "there is no such route; /docs lists them" if error.status_code == 404 else error.detail
    return errors.problem(error.status_code, detail, error.headers)


def _completed(schema: dict[str, Any]) -> dict[str, Any]:
    """Add what the gateway does, of which FastAPI knows nothing: the errors and the keys."""
    problem = TypeAdapter(errors.Problem).json_schema(ref_template="#/components/schemas/{model}")
    schema["components"]["schemas"] |= {**problem.pop("$defs"), errors.Problem.__name__: problem}
    schema["components"]["securitySchemes"] = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
    }
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if is_public(path) else [{"bearer": []}, {"header": []}, {}]
    return schema
