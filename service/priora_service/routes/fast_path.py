"""A shortcut past FastAPI's dispatch for `GET /v1/recommendations`.

Matching routes, solving dependencies and validating the response cost more than making the list does. This
calls the same route function with the same parser, so the route is still written in one place.
"""

from pydantic_core import to_json
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from priora.recommend.queries import ListQuery
from priora_service.http.metrics import Metrics
from priora_service.http.parsing import list_fields, parse_query
from priora_service.live.worker import Worker
from priora_service.routes.recommendations import recommend

_REPEATABLE = list_fields(ListQuery)


class FastPath:
    """ASGI middleware. It lies inside `RequestMiddleware`, which has checked the key."""

    def __init__(self, app: ASGIApp, worker: Worker, metrics: Metrics) -> None:
        self._app, self._worker, self._metrics = app, worker, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/v1/recommendations" or scope["method"] != "GET":
            return await self._app(scope, receive, send)
        query = ListQuery.model_validate(parse_query(scope["query_string"], _REPEATABLE))
        answer = await recommend(self._worker, self._metrics, query)
        return await Response(to_json(answer), media_type="application/json")(scope, receive, send)
