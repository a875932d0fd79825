"""What every request passes: checks of its Host and Origin, and of its token."""

import time
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from foundation.errors import ConferError, RefusedError
from foundation.redaction import redact
from protocol.http.bodies import error_response
from protocol.http.tokens import TokenCaller, TokenError, Tokens
from tools.services import Services

_LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})
_AUDITED_A_MINUTE = 120  # anyone can be refused, so without a bound anyone could fill the store


class AuthMiddleware:
    """Decides which requests are served, and records those that are refused."""

    def __init__(self, services: Services, host: str) -> None:
        self.tokens = Tokens(services)
        self._services = services
        named = (name.removesuffix(":*") for name in services.settings.allowed_hosts)
        bound = {host.lower()} - {"0.0.0.0", "::"}
        self._hosts = {*_LOOPBACK, *named, *bound}
        self.origins = [origin.rstrip("/") for origin in services.settings.allowed_origins]
        self._minute = 0
        self._audited = 0

    def wrap(self, app: ASGIApp) -> ASGIApp:
        """The app behind the checks of Host and Origin, with its errors turned into JSON responses."""

        async def checked(scope: Scope, receive: Receive, send: Send) -> None:
            request = Request(scope)
            request.state.caller = None  # until it is authenticated
            try:
                self._check_address(request)
                await app(scope, receive, send)
            except ClientDisconnect:
                return
            except ConferError as error:
                await self.audit_refusal(request, error)
                await error_response(error.reply(self._services.secrets))(scope, receive, send)

        return checked

    async def authenticate(self, request: Request) -> TokenCaller:
        """The caller that the request's bearer token names, who is also noted in the request's state."""
        scheme, _, signed = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise TokenError("Send `Authorization: Bearer TOKEN`. The operator makes one with `confer token create`.")
        caller = await self.tokens.verify(signed.strip())
        request.state.caller = caller
        return caller

    async def audit_refusal(self, request: Request, error: ConferError) -> None:
        """Write a refusal to the audit log. Other errors are passed over."""
        if not isinstance(error, TokenError | RefusedError) and error.code != "TOO_LARGE":
            return
        minute = int(time.time() // 60)
        if minute != self._minute:
            self._minute = minute
            self._audited = 0
        self._audited += 1
        if self._audited <= _AUDITED_A_MINUTE:
            caller = request.state.caller
            await self._services.audit.record(
                "request_refused",
                caller.name if caller else "",
                code=error.code,
                reason=str(error),
                path=redact(request.scope["path"][:2000])[0][:100],
                address=request.client and request.client.host,
            )

    def _check_address(self, request: Request) -> None:
        host = ", ".join(request.headers.getlist("host")).lower()
        origin = ", ".join(request.headers.getlist("origin")).lower()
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
