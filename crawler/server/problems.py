"""Errors as responses. They have one form on every route, which Firecrawl's clients read too."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from crawler import errors
from crawler.errors import CrawleryError, PageError
from crawler.reasons import Reason
from crawler.server.console.rendering import error_page, wants_page
from crawler.server.console.wording import label_of
from crawler.service.single_page import PageFailed
from crawler.wording import truncate

_STATUSES: dict[type[CrawleryError], int] = {
    errors.UsageError: 400,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.LimitReached: 429,
    errors.LocalFault: 429,
    errors.Unavailable: 503,
}
# Any other failure of a site is a 422. Clients take a 5xx for a fault of this server, and repeat the call.
_STATUSES_OF_REASONS: dict[str, int] = {Reason.PRIVATE_ADDRESS: 403, Reason.ROBOTS: 403, Reason.TIMEOUT: 408}
_CODES = {400: "invalid", 413: "too_large", 422: "failed", 429: "limit_reached", 503: "unavailable"}
_MAX_MISTAKES = 5


@dataclass(frozen=True)
class Problem:
    """`code` is the status in words or, for a page that could not be had, the reason."""

    success: bool
    code: str
    error: str


# What /openapi.json says of every route. The guard does the checking.
DESCRIBED: dict[str, Any] = {
    "dependencies": [Depends(HTTPBearer(auto_error=False))],
    "responses": {"4XX": {"model": Problem}, 503: {"model": Problem}},
}


def problem(
    status: int, message: str, code: str | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    body = Problem(False, code or _CODES.get(status) or HTTPStatus(status).name.lower(), message)
    return Response(json.dumps(vars(body)), status, headers, "application/json")


def problem_for(
    request: HTTPConnection,
    status: int,
    message: str,
    code: str | None = None,
    headers: Mapping[str, str] | None = None,
    field: str | None = None,
) -> Response:
    """The console's own requests get a page, or a message for the `field` of a form."""
    return (
        error_page(request, status, message, field)
        if wants_page(request)
        else problem(status, message, code, headers)
    )


def problem_of(request: HTTPConnection, error: CrawleryError) -> Response:
    cause = error.cause if isinstance(error, PageFailed) else error
    status = next((status for kind, status in _STATUSES.items() if isinstance(cause, kind)), 422)
    reason = cause.reason if isinstance(cause, PageError) else None
    headers = {"Retry-After": "5"} if status in (429, 503) else {}
    status = _STATUSES_OF_REASONS.get(reason or "", status)
    return problem_for(request, status, truncate(str(error), 2000), reason, headers, error.field)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(CrawleryError)
    async def of_service(request: Request, error: CrawleryError) -> Response:
        return problem_of(request, error)

    @app.exception_handler(RequestValidationError)
    async def of_validation(request: Request, error: RequestValidationError) -> Response:
        if wants_page(request):
            first = error.errors()[0]
            field = str(first["loc"][-1])[:100]
            return error_page(request, 400, f"“{label_of(field)}”: {first['msg'].lower()}", field)
        # FastAPI's own answer would quote the input, which may hold a password.
        mistakes = [f"{'.'.join(map(str, one['loc']))[:100]}: {one['msg']}" for one in error.errors()]
        if request.method != "GET" and "json" not in request.headers.get("Content-Type", ""):
            mistakes.append('a body must be JSON, sent with "Content-Type: application/json"')
        return problem(400, "; ".join(mistakes[-_MAX_MISTAKES:]))

    @app.exception_handler(HTTPException)
    async def of_routing(request: Request, error: HTTPException) -> Response:
        if wants_page(request):
            return error_page(
                request,
                error.status_code,
                "there is no such page" if error.status_code == 404 else error.detail,
            )
        unknown = "there is no such route; /openapi.json lists those under /api, and Firecrawl's under /v2"
        return problem(
            error.status_code, unknown if error.status_code == 404 else error.detail, None, error.headers
        )
