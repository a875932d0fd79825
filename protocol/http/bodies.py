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
    return _STATUS.get(code, 400)


def json_response(value: object, status: int = 200) -> Response:
    """ASCII JSON, since a stored text may hold a lone surrogate."""
    return Response(json.dumps(value), status, {"cache-control": "no-store"}, "application/json")


def error_response(reply: dict[str, Any]) -> Response:
    """A tool's error reply, under the HTTP status that suits its code."""
    response = json_response(reply, status_of(reply.get("code", "")))
    if response.status_code == 401:
        response.headers["www-authenticate"] = 'Bearer realm="confer"'
    if wait := reply.get("retry_after_seconds", 5 if reply.get("code") == "STORE_UNAVAILABLE" else None):
        response.headers["retry-after"] = str(wait)
    return response


async def read_body(request: Request, limit: int = limits.REQUEST_BYTES) -> bytes:
    declared, body = int(request.headers.get("content-length", 0)), bytearray()
    if declared <= limit:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                break
    if max(declared, len(body)) > limit:
        raise InputError(f"The request is over the limit of {limit:,} bytes. Send less at once.", code="TOO_LARGE")
    return bytes(body)
