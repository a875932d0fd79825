"""`/mcp`: Streamable HTTP for both protocol eras."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from conf import limits
from conversation.caller import Caller
from foundation.errors import ConferError
from protocol.http import legacy
from protocol.http.auth import AuthMiddleware
from protocol.http.bodies import read_body
from protocol.http.legacy_subscriptions import LegacySubscriptions
from protocol.http.tokens import TokenCaller
from protocol.mcp.context import McpContext, client_name
from protocol.mcp.server import build_server
from protocol.mcp.subscriptions import Subscriptions
from runtime.dispatcher import Dispatcher
from runtime.jobs import JobRunner

_RECHECK_SECONDS = 5


def _identify(context: McpContext) -> Caller:
    assert context.request is not None
    caller: TokenCaller = context.request.state.caller
    return replace(caller, client=client_name(context) or legacy.client_of(context.request))


class McpEndpoint:
    """The ASGI app at `/mcp`. It authenticates a request, then hands it to the SDK or to a legacy session."""

    def __init__(
        self, dispatcher: Dispatcher, runner: JobRunner, auth: AuthMiddleware, stopping: asyncio.Event
    ) -> None:
        self._auth = auth
        self._stopping = stopping
        self._sessions = legacy.LegacySessions(dispatcher.services)
        running = Subscriptions(dispatcher.services)
        self._subscriptions = LegacySubscriptions(dispatcher, running)
        self.server = build_server(dispatcher, runner, _identify, running, remote=True)
        # This drops the SDK's own span, which records exception text.
        self.server.middleware = [self._sessions.cancellable, self._subscriptions.intercept]
        # No schema binds an argument to a header. Without this the SDK builds tools/list for every call to find out,
        # which adds 40% to the CPU time of a chat.
        self.server.get_tool_input_schema = lambda _: None
        self.manager = StreamableHTTPSessionManager(
            self.server, stateless=True, max_request_body_size=limits.REQUEST_BYTES
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        await self._auth.authenticate(request)
        body = await read_body(request)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        if legacy.is_legacy(request):
            await self._serve_legacy(request, body, replay, send)
        elif request.headers.get("mcp-method") == "subscriptions/listen":
            await self._while_authenticated(self.manager.handle_request, request, replay, send)
        else:
            await self.manager.handle_request(scope, replay, send)

    async def _serve_legacy(self, request: Request, body: bytes, receive: Receive, send: Send) -> None:
        method, params = legacy.peek(body)
        in_session = legacy.SESSION_HEADER in request.headers

        async def send_with_session(message: Message) -> None:
            if method == "initialize" and message.get("status") == 200:
                message["headers"].append((legacy.SESSION_HEADER.encode(), legacy.new_session(params).encode()))
            await send(message)

        if in_session and method == "notifications/cancelled":
            await self._sessions.cancel(request, params.get("requestId"))
        if in_session and request.method == "DELETE":
            await self._subscriptions.forget(request)
            await Response(status_code=204)(request.scope, receive, send)
        elif in_session and request.method == "GET":
            await self._while_authenticated(self._subscriptions.stream(request), request, receive, send)
        else:
            await self.manager.handle_request(request.scope, receive, send_with_session)

    async def _while_authenticated(self, stream: ASGIApp, request: Request, receive: Receive, send: Send) -> None:
        """Serve a stream, which has no end of its own, until its token lapses or the server stops."""
        is_open = False

        async def watched_send(message: Message) -> None:
            nonlocal is_open
            is_open = message["type"] == "http.response.start" or message.get("more_body", False)
            await send(message)

        streaming = asyncio.ensure_future(stream(request.scope, receive, watched_send))
        tasks: list[asyncio.Future[Any]] = [streaming, asyncio.create_task(self._stopping.wait())]
        try:
            with suppress(ConferError):
                while True:
                    ended, _ = await asyncio.wait(tasks, timeout=_RECHECK_SECONDS, return_when="FIRST_COMPLETED")
                    if ended:
                        break
                    await self._auth.tokens.caller_for(request.state.caller.token)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        if is_open:
            await send({"type": "http.response.body"})
