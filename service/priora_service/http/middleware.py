"""What happens around every request: its ID, its key, its errors, its metrics and its line in the log."""

import logging
import re
import secrets
from collections.abc import Sequence
from http import HTTPStatus
from itertools import count
from time import perf_counter

from fastapi.routing import APIRoute, iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from priora_service.http import errors
from priora_service.http.keys import authorize, is_public
from priora_service.http.metrics import Metrics
from priora_service.http.parsing import refuse_if_too_large
from priora_service.live.worker import Worker

_is_valid_request_id = re.compile(rb"[\w.:/+=-]{1,128}").fullmatch

logger = logging.getLogger(__name__)


class RequestMiddleware:
    """The outermost layer. It requires a key of some scope, and turns every exception into a response."""

    def __init__(self, app: ASGIApp, worker: Worker, metrics: Metrics, routes: Sequence[BaseRoute]) -> None:
        self._app, self._worker, self._metrics = app, worker, metrics
        self._methods: dict[str | None, set[str]] = {}  # of each path of the API
        for route in iter_route_contexts(routes):
            if isinstance(route.original_route, APIRoute):
                self._methods.setdefault(route.path, set()).update(route.methods or ())
        self._id_prefix, self._next_number = secrets.token_hex(6).encode(), count(1).__next__

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if scope["path"] == self._worker.settings.root_path and scope["path"] not in self._methods:
            # The dashboard's links are relative, so its address has to end in a slash.
            return await RedirectResponse(f"{scope['path']}/")(scope, receive, send)
        scope = self._without_prefix(scope)
        started, headers, status = perf_counter(), dict(scope["headers"]), 0
        request_id = headers.get(b"x-request-id")
        if not request_id or not _is_valid_request_id(request_id):
            request_id = b"%s-%d" % (self._id_prefix, self._next_number())

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id)]
            await send(message)

        try:
            await self._app(self._admit(scope, headers), receive, send_with_id)
        except Exception as error:
            response = errors.response_to(error) or _internal_error(request_id.decode())
            if not status:
                await response(scope, receive, send_with_id)
        self._record(scope, status, perf_counter() - started, request_id)
        return None

    def _without_prefix(self, scope: Scope) -> Scope:
        """The request as it is routed. Some proxies take `root_path` off the path, and others leave it."""
        root, path = self._worker.settings.root_path, scope["path"]
        if root and path not in self._methods and path.startswith(f"{root}/"):
            return {**scope, "path": path.removeprefix(root)}
        return scope

    def _admit(self, scope: Scope, headers: dict[bytes, bytes]) -> Scope:
        """Check the key, the method and the size. Return the request to route, in which HEAD is GET."""
        if not is_public(scope["path"]):
            authorize(self._worker, scope["headers"], "read")
        if (methods := self._methods.get(scope["path"])) is None:
            return scope
        if scope["method"] == "HEAD":
            scope = {**scope, "method": "GET"}
        if scope["method"] not in methods:  # FastAPI would name the methods of only one of the path's routes
            allowed = ", ".join(sorted(methods))
            raise HTTPException(HTTPStatus.METHOD_NOT_ALLOWED, f"use {allowed}", {"Allow": allowed})
        if length := headers.get(b"content-length"):
            refuse_if_too_large(int(length))
        return scope

    def _record(self, scope: Scope, status: int, seconds: float, request_id: bytes) -> None:
        """Count and log a request, without made-up paths and methods or the query, which holds IDs."""
        is_ours = scope["method"] in self._methods.get(scope["path"], ())
        method, route = (scope["method"], scope["path"]) if is_ours else ("other", "other")
        self._metrics.observe_request(method, route, status, seconds)
        if self._worker.settings.access_log:
            fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 6)}
            logger.info("request", extra={"request_id": request_id.decode(), **fields})


def _internal_error(request_id: str) -> Response:
    logger.exception("a request failed", extra={"request_id": request_id})
    detail = f"something went wrong in Priora; its log has the cause under request ID {request_id}"
    return errors.problem(HTTPStatus.INTERNAL_SERVER_ERROR, detail)
