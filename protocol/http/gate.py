"""What every request passes: Host and Origin, its token, a bound on its size, and one shape for refusals."""

import json
import time
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from conf import limits
from foundation.errors import ConferError, InputError, RefusedError
from foundation.redaction import redact
from protocol.http.tokens import TokenCaller, TokenError, Tokens
from tools.services import Services

_LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})
_AUDITED_A_MINUTE = 120  # anyone can be refused, so without a bound anyone could fill the store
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


class AuthMiddleware:
    def __init__(self, services: Services, host: str) -> None:
        self.tokens = Tokens(services)
        self._services = services
        named = (name.removesuffix(":*") for name in services.settings.allowed_hosts)
        self._hosts = {*_LOOPBACK, *named} | {host.lower()} - {"0.0.0.0", "::"}
        self.origins = [origin.rstrip("/") for origin in services.settings.allowed_origins]
        self._minute, self._audited = 0, 0

    def around(self, app: ASGIApp) -> ASGIApp:
        async def gated(scope: Scope, receive: Receive, send: Send) -> None:
            request = Request(scope)
            try:
                self._check_address(request)
                await app(scope, receive, send)
            except ClientDisconnect:
                return
            except ConferError as error:
                await self.audit_refusal(request, error)
                await error_response(error.reply(self._services.secrets))(scope, receive, send)

        return gated

    async def admit(self, request: Request) -> TokenCaller:
        scheme, _, signed = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise TokenError("Send `Authorization: Bearer TOKEN`. The operator makes one with `confer token create`.")
        holder = request.state.caller = await self.tokens.verify(signed.strip())
        return holder

    async def audit_refusal(self, request: Request, error: ConferError) -> None:
        if not isinstance(error, TokenError | RefusedError) and error.code != "TOO_LARGE":
            return
        minute = int(time.time() // 60)
        self._minute, self._audited = minute, self._audited + 1 if minute == self._minute else 1
        if self._audited <= _AUDITED_A_MINUTE:
            caller = getattr(request.state, "caller", None)
            await self._services.audit.record(
                "request_refused",
                caller.name if caller else "",
                code=error.code,
                reason=str(error),
                path=redact(request.scope["path"][:2000])[0][:100],
                address=request.client and request.client.host,
            )

    def _check_address(self, request: Request) -> None:
        host, origin = (", ".join(request.headers.getlist(name)).lower() for name in ("host", "origin"))
        try:
            name = urlsplit(f"//{host}").hostname if "@" not in host and "," not in host else None
        except ValueError:
            name = None
        # DNS rebinding needs a name, so the address that the connection reached is safe; probes send it.
        if host not in self._hosts and name not in self._hosts and name != request.scope["server"][0]:
            raise RefusedError(
                f"This server does not answer to the host {host[:100]!r}. Add it to CONFER_ALLOWED_HOSTS.",
                code="HOST_REFUSED",
            )
        if origin and origin not in (f"http://{host}", f"https://{host}", *self.origins):
            raise RefusedError(
                f"Pages from {origin[:100]!r} may not call this server. Add the origin to CONFER_ALLOWED_ORIGINS.",
                code="ORIGIN_REFUSED",
            )
