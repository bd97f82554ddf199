"""Serving the dashboard's page and what it loads. They hold no data, so they need no key."""

from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from priora_service.http.keys import STATIC

_POLICY = [
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "font", "img", "connect")),
    *(f"{directive} 'none'" for directive in ("base-uri", "form-action", "frame-ancestors")),
    "require-trusted-types-for 'script'",  # the browser then refuses to parse any string as HTML
]
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # or an upgrade could leave a browser with a mix of old and new modules
}


class _Files(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


_files = _Files(directory=Path(__file__).with_name("static"))


async def _page(request: Request) -> Response:
    return await _files.get_response("index.html", request.scope)


routes = [Route("/", _page, include_in_schema=False), Mount(f"{STATIC}dashboard", _files)]
