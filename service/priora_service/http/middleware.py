"""What happens around every request: its ID, its key, its errors, its metrics and its line in the log."""

import logging
import re
import secrets
from collections.abc import Iterable
from http import HTTPStatus
from itertools import count
from time import perf_counter

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from priora_service.http import errors
from priora_service.http.keys import is_public
from priora_service.http.routing import Operation, refuse_if_too_large
from priora_service.live.worker import Worker

_is_fit_request_id = re.compile(rb"[\w.:/+=-]{1,128}").fullmatch

logger = logging.getLogger(__name__)


class Gateway:
    """ASGI middleware. It runs operations itself, and leaves pages and files to the app within."""

    def __init__(self, app: ASGIApp, worker: Worker, routes: Iterable[BaseRoute]) -> None:
        self._app, self._worker = app, worker
        self._operations: dict[str, dict[str, Operation]] = {}
        for route in routes:
            if isinstance(route, Operation):
                self._operations.setdefault(route.path, {}).update(dict.fromkeys(route.methods or (), route))
        self._id_prefix, self._next_number = secrets.token_hex(6).encode(), count(1).__next__

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, headers, status = perf_counter(), dict(scope["headers"]), 0
        request_id = headers.get(b"x-request-id")
        if not request_id or not _is_fit_request_id(request_id):
            request_id = b"%s-%d" % (self._id_prefix, self._next_number())

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id)]
            await send(message)

        try:
            response = await self._respond(scope, receive, headers)
            await (response or self._app)(scope, receive, send_with_id)
        except Exception as error:
            response = errors.response_to(error) or _our_fault(request_id.decode())
            if not status:
                await response(scope, receive, send_with_id)
        self._record(scope, status, perf_counter() - started, request_id)
        return None

    async def _respond(self, scope: Scope, receive: Receive, headers: dict[bytes, bytes]) -> Response | None:
        by_method = self._operations.get(scope["path"])
        operation = by_method and by_method.get("GET" if scope["method"] == "HEAD" else scope["method"])
        if not is_public(scope["path"]):
            self._worker.keyring.admit(headers, operation.scope if operation else "read")
        if not by_method:
            return None
        if not operation:
            allowed = ", ".join(sorted(by_method))
            raise HTTPException(HTTPStatus.METHOD_NOT_ALLOWED, f"use {allowed}", {"Allow": allowed})
        if length := headers.get(b"content-length"):
            refuse_if_too_large(int(length))
        return await operation.run(self._worker, scope, receive, headers.get(b"content-type", b""))

    def _record(self, scope: Scope, status: int, seconds: float, request_id: bytes) -> None:
        """Paths and methods that a caller made up are left out, and so is the query, which holds IDs."""
        is_ours = scope["method"] in self._operations.get(scope["path"], ())
        method, route = (scope["method"], scope["path"]) if is_ours else ("other", "other")
        self._worker.metrics.observe_request(method, route, status, seconds)
        if self._worker.settings.access_log:
            fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 6)}
            logger.info("request", extra={"request_id": request_id.decode(), **fields})


def _our_fault(request_id: str) -> Response:
    logger.exception("a request failed", extra={"request_id": request_id})
    detail = f"something went wrong in Priora; its log has the cause under request ID {request_id}"
    return errors.problem(HTTPStatus.INTERNAL_SERVER_ERROR, detail)
