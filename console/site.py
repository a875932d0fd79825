"""The console's routes. Every one but the sign-in page and its files asks who is there."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route

from console import api, library, reviews, runs, starting, threads, usage
from console.rendering import Templates
from console.request import Action, ConsoleRequest, read_form, redirect
from console.signin import SignIn, SignInCode, lacks_page_key
from foundation.errors import ConferError, RefusedError
from foundation.redaction import redact
from protocol.http.bodies import status_of
from protocol.http.server import Replica
from protocol.http.tokens import TokenError

ACTIONS = [action for module in (threads, runs, reviews, starting, usage, library, api) for action in module.ACTIONS]

_FILES = {"console.css": "text/css", "console.js": "text/javascript", "open.js": "text/javascript"}
_SIGN_IN_BYTES = 8192
_HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self';"
    " img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",  # not no-referrer, under which a form's Origin is null
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}


def console_routes(replica: Replica, sign_in_code: SignInCode | None = None) -> list[Route]:
    """Every route of the console and its API. `sign_in_code` lets one browser in without a token."""
    site = _Site(replica, sign_in_code)
    routes = [_route(method, "/ui/sign-in", site.sign_in) for method in ("GET", "POST")]
    routes += [_route("GET", f"/ui/{name}", partial(_file, name)) for name in _FILES]
    own = [Action("GET", "/", _home), Action("POST", "/ui/sign-out", site.sign_out)]
    return routes + [_route(action.method, action.path, partial(site.act, action)) for action in (*own, *ACTIONS)]


def _route(method: str, path: str, respond: Callable[[Request], Awaitable[Response]]) -> Route:
    """A route whose responses carry the security headers."""

    async def endpoint(request: Request) -> Response:
        response = await respond(request)
        response.headers.update(_HEADERS)
        response.headers.setdefault("cache-control", "no-store")
        return response

    return Route(path, endpoint, methods=[method])


async def _file(name: str, _: Request) -> Response:
    return FileResponse(Path(__file__).parent / "static" / name, 200, {"cache-control": "no-cache"}, _FILES[name])


async def _home(_: ConsoleRequest) -> Response:
    return redirect("/ui")


class _Site:
    def __init__(self, replica: Replica, sign_in_code: SignInCode | None) -> None:
        self._replica = replica
        self._templates = Templates()
        self._sign_in = SignIn(replica.dispatcher.services, replica.auth, sign_in_code)

    async def act(self, action: Action, request: Request) -> Response:
        """Run an action for a caller who may do it. A browser's errors become pages; others' are raised."""
        caller = None
        try:
            caller = await self._sign_in.identify(request)
            if not caller.may(action.permission):
                raise RefusedError(f"This needs the {action.permission} permission. Ask for a token that has it.")
            return await action.handler(ConsoleRequest(request, caller, self._replica, self._templates))
        except ConferError as error:
            if "text/html" not in request.headers.get("accept", ""):
                raise
            if isinstance(error, TokenError) and lacks_page_key(request):
                return HTMLResponse(self._templates.render("open", {}), 401)
            if isinstance(error, TokenError):
                wanted = f"{request.url.path}?{request.url.query}".rstrip("?") if action.method == "GET" else "/ui"
                return redirect(f"/ui/sign-in?next={quote(wanted)}")
            return await self._failure("error", request, error, caller=caller)

    async def sign_in(self, request: Request) -> Response:
        if request.method != "POST":
            return HTMLResponse(self._templates.render("sign_in", {}))
        wanted = request.query_params.get("next", "")
        response = redirect(wanted if wanted.startswith("/ui/") and ".." not in wanted else "/ui")
        try:
            await self._sign_in.begin(request, response, await read_form(request, _SIGN_IN_BYTES))
        except ConferError as error:
            return await self._failure("sign_in", request, error)
        return response

    async def sign_out(self, request: ConsoleRequest) -> Response:
        response = redirect("/ui/sign-in")
        await self._sign_in.end(request.http, response)
        return response

    async def _failure(self, page: str, request: Request, error: ConferError, **context: object) -> Response:
        await self._replica.auth.audit_refusal(request, error)
        message = redact(str(error), self._replica.dispatcher.services.secrets)[0]
        return HTMLResponse(self._templates.render(page, context | {"error": message}), status_of(error.code))
