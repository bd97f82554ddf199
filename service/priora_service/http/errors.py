"""The one shape of every error: problem details, as in RFC 9457."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import NotRequired

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from pydantic_core import ErrorDetails, to_json
from starlette.exceptions import HTTPException
from starlette.responses import Response
from typing_extensions import TypedDict

from priora import errors
from priora.recommend.answers import documented
from priora.recommend.queries import MAX_FAULTS
from priora.store.interactions.positions import LogRewound

MEDIA_TYPE = "application/problem+json"
_PLAINER = {"extra_forbidden": "this route has no such parameter; /docs lists those that it has"}
_STATUSES = {
    errors.InvalidInput: HTTPStatus.UNPROCESSABLE_ENTITY,
    errors.NotFound: HTTPStatus.NOT_FOUND,
    errors.Conflict: HTTPStatus.CONFLICT,
    errors.BrokenModel: HTTPStatus.CONFLICT,
    errors.ModelStoreUnavailable: HTTPStatus.SERVICE_UNAVAILABLE,
    LogRewound: HTTPStatus.SERVICE_UNAVAILABLE,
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
    """The response for an error that the caller can act on, or None for a bug of ours."""
    if isinstance(error, HTTPException):
        detail = "there is no such route; /docs lists them" if error.status_code == 404 else error.detail
        return problem(error.status_code, detail, error.headers)
    if isinstance(error, RequestValidationError):  # FastAPI puts "query" or "body" before each field's name
        return _invalid([_fault(e, e["loc"][1:]) for e in error.errors()[:MAX_FAULTS]])
    if isinstance(error, ValidationError):
        found = error.errors(include_url=False, include_context=False, include_input=False)
        return _invalid([_fault(e, e["loc"]) for e in found[:MAX_FAULTS]])
    status = next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), None)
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


def _invalid(faults: Sequence[Fault]) -> Response:
    detail = "; ".join(": ".join(filter(None, [fault["field"], fault["message"]])) for fault in faults)
    return problem(HTTPStatus.UNPROCESSABLE_ENTITY, detail, faults=faults)


def _fault(error: ErrorDetails, location: Sequence[int | str]) -> Fault:
    """One invalid field. Its input is left out: it may be huge, or impossible to write as JSON."""
    message = _PLAINER.get(error["type"], error["msg"].removeprefix("Value error, "))
    return Fault(field=".".join(map(str, location))[:200], message=message)
