"""The one shape of every error: problem details, as in RFC 9457."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import NotRequired

from pydantic import ValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.responses import Response
from typing_extensions import TypedDict

from priora import errors
from priora.recommend.answers import documented

MEDIA_TYPE = "application/problem+json"
_MOST_FAULTS = 20
_PLAINER = {"extra_forbidden": "this route has no such parameter; /docs lists those that it has"}
_STATUSES = {
    errors.InvalidInput: HTTPStatus.UNPROCESSABLE_ENTITY,
    errors.NotFound: HTTPStatus.NOT_FOUND,
    errors.Conflict: HTTPStatus.CONFLICT,
    errors.BrokenModel: HTTPStatus.CONFLICT,
    errors.DatabaseUnavailable: HTTPStatus.SERVICE_UNAVAILABLE,
}


@documented()
class Fault(TypedDict):
    field: str
    """Such as `k`, or `2.rating` for the third element of an array."""
    message: str


@documented(type="about:blank", title="Not Found", status=404, detail="there is no item 'job-7'")
class Problem(TypedDict):
    type: str
    title: str
    status: int
    detail: str
    errors: NotRequired[list[Fault]]


def response_to(error: Exception) -> Response | None:
    """None if the error is not the caller's to understand, but a fault of ours."""
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, ValidationError):
        faults = _faults(error)
        detail = "; ".join(": ".join(filter(None, [f["field"], f["message"]])) for f in faults)
        return problem(HTTPStatus.UNPROCESSABLE_ENTITY, detail, faults=faults)
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), None)
    return None if status is None else problem(status, str(error))


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, faults: Sequence[Fault] = ()
) -> Response:
    body = Problem(type="about:blank", title=HTTPStatus(status).phrase, status=int(status), detail=detail)
    if faults:
        body["errors"] = list(faults)
    if status == HTTPStatus.SERVICE_UNAVAILABLE:
        headers = {"Retry-After": "2", **(headers or {})}
    return Response(to_json(body), status, headers, MEDIA_TYPE)


def _faults(error: ValidationError) -> list[Fault]:
    """The input is left out: it may be huge, or impossible to write as JSON."""
    found = error.errors(include_url=False, include_context=False, include_input=False)
    return [
        Fault(
            field=".".join(map(str, e["loc"]))[:200],
            message=_PLAINER.get(e["type"], e["msg"].removeprefix("Value error, ")),
        )
        for e in found[:_MOST_FAULTS]
    ]
