"""Who is at the browser. Its cookie holds a random id that opens the console alone, never the token itself."""

import hashlib
import secrets
import time

from starlette.requests import Request
from starlette.responses import Response

from conf.errors import RefusedError
from conversation.caller import Caller
from protocol.http.gate import Gate
from protocol.http.tokens import TokenError
from tools.services import Services

_SESSION_SECONDS = 12 * 3600
_CODE_SECONDS = 600


class Invitation:
    """A code that signs one browser in as the user who started this process. No other process honours it."""

    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self.code = secrets.token_urlsafe(24)
        self.session: str | None = None
        self._until = time.monotonic() + _CODE_SECONDS

    def accept(self, code: str, session: str) -> None:
        if not secrets.compare_digest(code.encode(), self.code.encode()) or time.monotonic() > self._until:
            raise TokenError("That link has been used or is too old. Run `confer console` again.")
        self.session, self._until = session, 0


class SignIn:
    def __init__(self, services: Services, gate: Gate, invitation: Invitation | None) -> None:
        self._store, self._audit = services.store, services.audit
        self._gate, self._invitation = gate, invitation

    async def identify(self, request: Request) -> Caller:
        cookie = request.cookies.get(_cookie_name(request))
        if cookie is None or "authorization" in request.headers:
            return await self._gate.admit(request)
        if request.method not in ("GET", "HEAD"):
            _require_own_page(request)
        if self._invitation and self._invitation.session == _key(cookie):
            return self._invitation.caller
        if (record := await self._store.get(_key(cookie))) is None:
            raise TokenError("You have been signed out. Sign in again.")
        holder = request.state.caller = await self._gate.tokens.holder(record.value)
        return holder

    async def begin(self, request: Request, response: Response, form: dict[str, str]) -> None:
        _require_own_page(request)
        cookie = secrets.token_urlsafe(32)
        if self._invitation and form.get("code"):
            self._invitation.accept(form["code"], _key(cookie))
            caller, lifetime = self._invitation.caller, None
        else:
            caller, lifetime = await self._gate.tokens.verify(form.get("token", "").strip()), _SESSION_SECONDS
            await self._store.put(_key(cookie), caller.token, ttl=lifetime)
        await self._audit.record("console_sign_in", caller.name, token=caller.token)
        secure = request.headers["origin"].startswith("https:")
        response.set_cookie(_cookie_name(request), cookie, lifetime, secure=secure, httponly=True, samesite="lax")

    async def end(self, request: Request, response: Response) -> None:
        key = _key(request.cookies.get(_cookie_name(request), ""))
        if self._invitation and self._invitation.session == key:
            self._invitation.session = None
        await self._store.delete(key)
        response.delete_cookie(_cookie_name(request))


def _require_own_page(request: Request) -> None:
    """SameSite is not enough: to a browser, every port of localhost is the same site."""
    if request.headers.get("origin", "").partition("://")[2].lower() != request.headers["host"].lower():
        raise RefusedError("Only the console's own pages may send this. Use a token instead.", code="ORIGIN_REFUSED")


def _cookie_name(request: Request) -> str:
    """Cookies ignore ports, so two consoles on one machine would sign each other out."""
    return "confer_" + hashlib.sha256(request.headers["host"].lower().encode()).hexdigest()[:8]


def _key(cookie: str) -> str:
    return "console-session/" + hashlib.sha256(cookie.encode()).hexdigest()
