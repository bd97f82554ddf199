"""What a module of routes is built from: a router that checks keys and input, and the dependencies."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import cached_property, partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from pydantic.fields import FieldInfo
from starlette.datastructures import MutableHeaders, QueryParams

from priora.errors import InvalidInput
from priora.store.keys import Scope
from priora_service.http import parsing
from priora_service.http.errors import MEDIA_TYPE, Problem
from priora_service.http.keys import authorize
from priora_service.http.metrics import Metrics
from priora_service.live.worker import Worker

_SMALL_BODY_BYTES = 32 << 10

T = TypeVar("T")


# These are `async` because FastAPI would run a plain function in a thread.
async def _worker(request: Request) -> Any:
    return request.app.state.worker


async def _metrics(request: Request) -> Any:
    return request.app.state.metrics


WorkerDep = Annotated[Worker, Depends(_worker)]
MetricsDep = Annotated[Metrics, Depends(_metrics)]
InQuery = Annotated[T, Query()]


def router(tag: str, scope: Scope) -> APIRouter:
    """A router for routes that need an API key of this scope."""
    return APIRouter(
        tags=[tag],
        route_class=type("StrictRoute", (StrictRoute,), {"key_scope": scope}),
        responses={"4XX": _problem("The request is at fault"), 503: _problem("Try again after Retry-After")},
        generate_unique_id_function=lambda route: route.name,
    )


class StrictRoute(APIRoute):
    """A FastAPI route that first checks the key's scope and parses the request with `parsing`."""

    key_scope: Scope

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_strictly(request: Request) -> Response:
            return await handle(_ParsedRequest(request, *await self.parse(request)))

        return handle_strictly

    async def parse(self, request: Request) -> tuple[dict[str, Any], Any]:
        """Check the key's scope, and return the query parameters as text and the validated body."""
        worker: Worker = request.app.state.worker
        if self.key_scope != "read":  # the middleware has asked for that much
            authorize(worker, request.scope["headers"], self.key_scope)
        query_string = request.scope["query_string"]
        parameters = parsing.parse_query(query_string, self._repeatable) if query_string else {}
        if parameters and not self._parameters:
            name = next(iter(parameters))
            raise InvalidInput(f"{name[:200]}: this route takes no parameter in its URL")
        if self.body_field is None:
            return parameters, None
        body = await parsing.read_body(request)
        parse = partial(parsing.parse_body, body, self._body_schema)
        is_small = len(body) <= _SMALL_BODY_BYTES
        return parameters, parse() if is_small else await asyncio.wrap_future(worker.parser.submit(parse))

    @cached_property
    def _body_schema(self) -> TypeAdapter[Any]:
        assert self.body_field is not None
        return TypeAdapter(self.body_field.field_info.rebuild_annotation())

    @cached_property
    def _parameters(self) -> dict[str, FieldInfo]:
        return _query_fields(self.dependant)

    @cached_property
    def _repeatable(self) -> set[str]:
        return parsing.list_fields(self._parameters)


def _query_fields(dependant: Dependant) -> dict[str, FieldInfo]:
    """The query parameters of a route and of its dependencies, with a model's fields in place of it."""
    fields = {name: field for each in dependant.dependencies for name, field in _query_fields(each).items()}
    for parameter in dependant.query_params:
        info = parameter.field_info
        fields |= getattr(info.annotation, "model_fields", {parameter.alias: info})
    return fields


class _ParsedRequest(Request):
    """A request that hands FastAPI the parameters and the body that have already been parsed."""

    def __init__(self, request: Request, parameters: dict[str, Any], body: Any) -> None:
        super().__init__(request.scope, request.receive)
        self._parameters, self._parsed_body = parameters, body
        if body is not None:  # FastAPI knows fewer of JSON's media types than `read_body` accepts
            MutableHeaders(scope=self.scope)["content-type"] = "application/json"

    @cached_property
    def query_params(self) -> QueryParams:
        lists = {name: v if isinstance(v, list) else [v] for name, v in self._parameters.items()}
        return QueryParams([(name, value) for name, values in lists.items() for value in values])

    async def body(self) -> bytes:
        return b"parsed"  # FastAPI only asks whether there is one

    async def json(self) -> Any:
        return self._parsed_body


def _problem(description: str) -> dict[str, Any]:
    schema = {"$ref": f"#/components/schemas/{Problem.__name__}"}
    return {"description": description, "content": {MEDIA_TYPE: {"schema": schema}}}
