"""A shortcut past FastAPI's dispatch for the two busiest routes: getting a list and posting interactions.

Matching routes, solving dependencies and validating the response would double their cost. The shortcut calls
the same route functions with the same parsers, so each route is still written once.
"""

from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from priora.recommend.queries import ListQuery
from priora_service.http.metrics import Metrics
from priora_service.http.parsing import list_fields, parse_query
from priora_service.http.routing import StrictRoute
from priora_service.live.worker import Worker
from priora_service.routes.interactions import add_interactions, writes
from priora_service.routes.recommendations import recommend

_REPEATABLE = list_fields(ListQuery.model_fields)
[_POSTING] = [r for r in writes.routes if isinstance(r, StrictRoute) and r.endpoint is add_interactions]


class FastPath:
    """ASGI middleware. It lies inside `RequestMiddleware`, which has checked that there is a key."""

    def __init__(self, app: ASGIApp, worker: Worker, metrics: Metrics) -> None:
        self._app, self._worker, self._metrics = app, worker, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer: object
        match scope.get("method"), scope.get("path"):
            case "GET", "/v1/recommendations":
                query = ListQuery.model_validate(parse_query(scope["query_string"], _REPEATABLE))
                answer = await recommend(self._worker, self._metrics, query)
            case "POST", "/v1/interactions":
                _, interactions = await _POSTING.parse(Request(scope, receive))
                answer = await add_interactions(self._worker, self._metrics, interactions)
            case _:
                return await self._app(self._under_prefix(scope), receive, send)
        return await Response(to_json(answer), media_type="application/json")(scope, receive, send)

    def _under_prefix(self, scope: Scope) -> Scope:
        """The request with the `root_path` setting, from which FastAPI builds the addresses in /docs."""
        root = self._worker.settings.root_path
        return (
            {**scope, "root_path": root, "path": root + scope["path"]} if root and "path" in scope else scope
        )
