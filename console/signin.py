"""Who is at the browser.

A session has two random halves, and opens the console alone. One is a cookie, which scripts cannot read but which a
browser sends to every port of the host. The other is the page key, which the console's script keeps in local storage,
where only pages from this very port can read it, and adds to each request. Neither half is of use without the other.
"""

import hashlib
import secrets
import time

from starlette.requests import Request
from starlette.responses import Response

from console.request import read_form
from conversation.caller import Caller
from foundation.errors import RefusedError
from protocol.http.auth import AuthMiddleware
from protocol.http.tokens import TokenError
from tools.services import Services

_SESSION_SECONDS = 12 * 3600
_CODE_SECONDS = 600
_PAGE_KEY_HEADER = "x-confer-page-key"
_PAGE_KEY_FIELD = "page_key"


class SignInCode:
    """A code that signs one browser in as the user who started this process. No other process honours it."""

    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self.code = secrets.token_urlsafe(24)
        self.session: str | None = None
        self._until = time.monotonic() + _CODE_SECONDS

    def accept(self, code: str, session: str) -> None:
        """Give the code to this session, once. Raises TokenError if it is wrong, used or too old."""
        if not secrets.compare_digest(code.encode(), self.code.encode()) or time.monotonic() > self._until:
            raise TokenError("That link has been used or is too old. Run `confer console` again.")
        self.session = session
        self._until = 0


class SignIn:
    """Begins, recognises and ends browsers' sessions."""

    def __init__(self, services: Services, auth: AuthMiddleware, sign_in_code: SignInCode | None) -> None:
        self._store = services.store
        self._audit = services.audit
        self._auth = auth
        self._sign_in_code = sign_in_code

    async def identify(self, request: Request) -> Caller:
        """The caller behind a session or a bearer token. Raises TokenError if there is none."""
        cookie = request.cookies.get(_cookie_name(request))
        if cookie is None or "authorization" in request.headers:
            return await self._auth.authenticate(request)
        if request.method not in ("GET", "HEAD"):
            _require_own_page(request)
        session = await _session_of(request)
        if self._sign_in_code and self._sign_in_code.session == session:
            return self._sign_in_code.caller
        record = await self._store.get(session)
        if record is None:
            raise TokenError("You have been signed out. Sign in again.")
        caller = await self._auth.tokens.caller_for(record.value)
        request.state.caller = caller
        return caller

    async def begin(self, request: Request, response: Response, form: dict[str, str]) -> None:
        """Start a session from the sign-in form's token or code, and set its cookie."""
        _require_own_page(request)
        page_key = form.get(_PAGE_KEY_FIELD, "")
        # A program that keeps cookies for itself shows them to no other server, so it may do without the key.
        is_browser = "code" in form or request.headers.get("sec-fetch-mode") == "navigate"
        if is_browser and not page_key:
            raise TokenError("The console needs JavaScript and local storage. Allow both for this address.")
        cookie = secrets.token_urlsafe(32)
        session = _session_name(cookie, page_key)
        if self._sign_in_code and form.get("code"):
            self._sign_in_code.accept(form["code"], session)
            caller = self._sign_in_code.caller
            lifetime = None
        else:
            caller = await self._auth.tokens.verify(form.get("token", "").strip())
            lifetime = _SESSION_SECONDS
            await self._store.put(session, caller.token, ttl=lifetime)
        await self._audit.record("console_sign_in", caller.name, token=caller.token)
        secure = request.headers["origin"].startswith("https:")
        response.set_cookie(_cookie_name(request), cookie, lifetime, secure=secure, httponly=True, samesite="lax")

    async def end(self, request: Request, response: Response) -> None:
        """End the session, and clear its cookie."""
        session = await _session_of(request)
        if self._sign_in_code and self._sign_in_code.session == session:
            self._sign_in_code.session = None
        await self._store.delete(session)
        response.delete_cookie(_cookie_name(request))


def lacks_page_key(request: Request) -> bool:
    """Whether this is a signed-in browser that followed a link, and so could send only its cookie."""
    has_credentials = "authorization" in request.headers or _PAGE_KEY_HEADER in request.headers
    return request.method == "GET" and _cookie_name(request) in request.cookies and not has_credentials


async def _session_of(request: Request) -> str:
    """The session that a request's cookie and page key name together. A form cannot set a header, so it has a field."""
    page_key = request.headers.get(_PAGE_KEY_HEADER, "")
    if not page_key and request.method == "POST" and request.url.path.startswith("/ui/"):
        page_key = (await read_form(request)).get(_PAGE_KEY_FIELD, "")
    return _session_name(request.cookies.get(_cookie_name(request), ""), page_key)


def _require_own_page(request: Request) -> None:
    """Refuse a request from any other origin.

    SameSite is not enough: to a browser, every port of localhost is the same site.
    """
    if request.headers.get("origin", "").partition("://")[2].lower() != request.headers["host"].lower():
        raise RefusedError("Only the console's own pages may send this. Use a token instead.", code="ORIGIN_REFUSED")


def _cookie_name(request: Request) -> str:
    """A name for this host and port. Cookies ignore ports, so two consoles would otherwise sign each other out."""
    return "confer_" + hashlib.sha256(request.headers["host"].lower().encode()).hexdigest()[:8]


def _session_name(cookie: str, page_key: str) -> str:
    return "console-session/" + hashlib.sha256((cookie + page_key).encode()).hexdigest()
