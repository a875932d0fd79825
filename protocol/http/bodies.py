"""Reading a request's body within a bound, and writing JSON responses."""

import json
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from conf import limits
from foundation.errors import InputError

_STATUS = {
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "ORIGIN_REFUSED": 403,
    "NOT_FOUND": 404,
    "SESSION_NOT_FOUND": 404,
    "CONFLICT": 409,
    "TOO_LARGE": 413,
    "HOST_REFUSED": 421,
    "RATE_LIMITED": 429,
    "CONCURRENCY_LIMITED": 429,
    "BUDGET_EXCEEDED": 429,
    "ERROR": 500,
    "INTERNAL": 500,
    "PROVIDER_ERROR": 502,
    "CONFIGURATION": 503,
    "STORE_UNAVAILABLE": 503,
    "CANCELLED": 503,
}


def status_of(code: str) -> int:
    """The HTTP status for one of Confer's error codes."""
    return _STATUS.get(code, 400)


def json_response(value: object, status: int = 200) -> Response:
    """A response in ASCII JSON, which can carry the lone surrogates that a stored text may hold."""
    return Response(json.dumps(value), status, {"cache-control": "no-store"}, "application/json")


def error_response(reply: dict[str, Any]) -> Response:
    """A tool's error reply, under the HTTP status that suits its code."""
    response = json_response(reply, status_of(reply.get("code", "")))
    if response.status_code == 401:
        response.headers["www-authenticate"] = 'Bearer realm="confer"'
    usual_wait = 5 if reply.get("code") == "STORE_UNAVAILABLE" else None
    if wait := reply.get("retry_after_seconds", usual_wait):
        response.headers["retry-after"] = str(wait)
    return response


async def read_body(request: Request, limit: int = limits.REQUEST_BYTES) -> bytes:
    """The whole body. One over the limit raises InputError, and is not read to its end."""
    declared = int(request.headers.get("content-length", 0))
    body = bytearray()
    if declared <= limit:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                break
    if max(declared, len(body)) > limit:
        raise InputError(f"The request is over the limit of {limit:,} bytes. Send less at once.", code="TOO_LARGE")
    return bytes(body)
