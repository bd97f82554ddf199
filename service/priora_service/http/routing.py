"""Routes that FastAPI describes, and that run without its dependency and response machinery.

That machinery costs more than a recommendation does. An operation's signature is fixed instead:

    async def route(worker: Here, query: InQuery[Model]) -> SomeTypedDict

The second parameter is optional, and may be a body. A plain `def` runs in a thread. The result is turned into
JSON as it is, so mypy, and not a validator, holds it to the schema.
"""

import asyncio
import inspect
import json
from functools import cached_property
from http import HTTPStatus
from typing import Annotated, Any, TypeVar, get_origin
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Query, Request
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Receive, Scope

from priora.errors import InvalidInput
from priora.store import keys
from priora_service.http.errors import MEDIA_TYPE, Problem
from priora_service.live.worker import Worker

MAX_BODY_BYTES = 8 << 20
_SMALL_BODY_BYTES = 32 << 10

T = TypeVar("T")


def _worker(request: Request) -> Worker:
    worker: Worker = request.app.state.worker
    return worker


Here = Annotated[Worker, Depends(_worker)]
InQuery = Annotated[T, Query()]


class Operation(APIRoute):
    scope: keys.Scope

    async def run(self, worker: Worker, scope: Scope, receive: Receive, content_type: bytes) -> Response:
        arguments = [worker]
        if self.body_field is None and self._input is not None:
            arguments.append(self._input.validate_python(self._parameters(scope["query_string"])))
        elif scope["query_string"]:
            name = next(iter(self._parameters(scope["query_string"])), "")
            raise InvalidInput(f"{name[:200]}: this route takes no parameter in its URL")
        if self.body_field is not None:
            body = await _read_body(receive, content_type)
            if len(body) <= _SMALL_BODY_BYTES:
                arguments.append(self._parse(body))
            else:
                arguments.append(await asyncio.wrap_future(worker.parser.submit(self._parse, body)))
        if self._is_async:
            result = await self.endpoint(*arguments)
        else:
            result = await asyncio.to_thread(self.endpoint, *arguments)
        if isinstance(result, Response):
            return result
        return Response(to_json(result), self.status_code or 200, media_type="application/json")

    def _parameters(self, query_string: bytes) -> dict[str, Any]:
        try:
            pairs = parse_qsl(query_string.decode(), keep_blank_values=True, errors="surrogateescape")
        except UnicodeDecodeError:
            raise InvalidInput("the URL is not UTF-8") from None
        parameters: dict[str, Any] = {}
        for name, value in pairs:
            if not name.isascii():
                raise InvalidInput(f"{name[:200]!a}: there is no such parameter")
            if name in self._repeatable:
                parameters.setdefault(name, []).append(value)
            elif name in parameters:
                raise InvalidInput(f"{name[:200]}: may be given only once")
            else:
                parameters[name] = value
        return parameters

    def _parse(self, body: bytes) -> Any:
        assert self._input is not None
        try:
            # Unlike pydantic's parser, this one lets a lone surrogate through to the field that it is in.
            value = json.loads(body, parse_float=_whole_or_float)
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"the body is not JSON: {error}") from None
        return self._input.validate_python(value, strict=True)

    @cached_property
    def _annotation(self) -> Any:
        parameters = list(inspect.signature(self.endpoint).parameters.values())
        return parameters[1].annotation if len(parameters) > 1 else None

    @cached_property
    def _input(self) -> TypeAdapter[Any] | None:
        if self._annotation is None:
            return None
        return TypeAdapter(self._annotation if self.body_field else self._annotation.__origin__)

    @cached_property
    def _repeatable(self) -> set[str]:
        if self.body_field or self._annotation is None:
            return set()
        fields = self._annotation.__origin__.model_fields
        return {name for name, field in fields.items() if get_origin(field.annotation) is list}

    @cached_property
    def _is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.endpoint)


def router(tag: str, scope: keys.Scope) -> APIRouter:
    """For operations that need a key of this scope."""
    return APIRouter(
        tags=[tag],
        route_class=type("Operation", (Operation,), {"scope": scope}),
        responses={"4XX": _problem("The request is at fault"), 503: _problem("Try again after Retry-After")},
        generate_unique_id_function=lambda route: route.name,
    )


def _problem(description: str) -> dict[str, Any]:
    schema = {"$ref": f"#/components/schemas/{Problem.__name__}"}
    return {"description": description, "content": {MEDIA_TYPE: {"schema": schema}}}


def _whole_or_float(text: str) -> int | float:
    """JSON Schema counts 10.0 as an integer."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number


async def _read_body(receive: Receive, content_type: bytes) -> bytes:
    media_type = content_type.partition(b";")[0].strip().lower()
    if media_type != b"application/json" and not media_type.endswith(b"+json"):
        raise HTTPException(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send JSON, with Content-Type: application/json"
        )
    chunks, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise InvalidInput("the connection closed before the body ended")
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        refuse_if_too_large(size)
        if not message.get("more_body"):
            return b"".join(chunks)


def refuse_if_too_large(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"a body may have at most {MAX_BODY_BYTES >> 20} MiB; send it in parts")
