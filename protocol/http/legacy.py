"""Sessions for clients of the 2024 and 2025 protocols, without sticky routing.

The SDK keeps a session in one process, so it runs stateless here. What a session is for travels otherwise: the
client's name inside the session's id, its cancellations and subscriptions through the store.
"""

import asyncio
import hashlib
import json
import secrets
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

import anyio
from mcp import MCPError
from mcp.server.context import CallNext, HandlerResult
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request

from protocol.mcp.context import McpContext
from storage.base import StoreError
from tools.services import Services

SESSION_HEADER = "mcp-session-id"
_SMALL_BYTES = 65536  # no message about the session itself is larger
_LISTEN_AFTER = 2.0  # a call that ends sooner costs the store nothing; a cancellation waits there meanwhile
_CANCELLED = -32800


def is_legacy(request: Request) -> bool:
    """Whether the request is of a protocol version that has a handshake and sessions."""
    return request.headers.get("mcp-protocol-version") in (None, *HANDSHAKE_PROTOCOL_VERSIONS)


def peek(body: bytes) -> tuple[str, dict[str, Any]]:
    """A small message's method and parameters. Judging a malformed one is left to the SDK."""
    with suppress(ValueError, RecursionError):
        match json.loads(body) if len(body) <= _SMALL_BYTES else None:
            case {"method": str(method), "params": dict(params)}:
                return method, params
    return "", {}


def new_session(params: dict[str, Any]) -> str:
    """A session id, which carries the name that the client gave in `initialize`."""
    match params:
        case {"clientInfo": {"name": str(name)}}:
            return f"{secrets.token_hex(16)}.{quote(name[:100], safe='', errors='replace')}"
    return secrets.token_hex(16)


def client_of(request: Request) -> str:
    """The client's name, read back from its session id."""
    return unquote(request.headers.get(SESSION_HEADER, "").partition(".")[2])[:100]


def session_log(request: Request, *parts: object) -> str:
    """The name of one of a session's logs.

    It lies under the token, so that knowing another's session id gives nothing.
    """
    session = json.dumps([request.headers.get(SESSION_HEADER), *parts])
    return f"http-session/{request.state.caller.token}/{hashlib.sha256(session.encode()).hexdigest()[:32]}"


class LegacySessions:
    """Carries cancellations from the replica that receives them to the one that runs the call."""

    def __init__(self, services: Services) -> None:
        self._store = services.store

    async def cancel(self, request: Request, request_id: object) -> None:
        await self._store.append(session_log(request, "cancel", str(request_id)), [0], ttl=60)

    async def cancellable(self, ctx: McpContext, call_next: CallNext) -> HandlerResult:
        """MCP middleware: end a call when its cancellation reaches any replica."""
        request = ctx.request
        if ctx.method != "tools/call" or request is None or SESSION_HEADER not in request.headers:
            return await call_next(ctx)
        with anyio.CancelScope() as scope:
            listener = asyncio.create_task(
                self._listen_for_cancellation(session_log(request, "cancel", str(ctx.request_id)), scope)
            )
            try:
                return await call_next(ctx)
            finally:
                listener.cancel()
        raise MCPError(_CANCELLED, "Request cancelled")

    async def _listen_for_cancellation(self, log: str, scope: anyio.CancelScope) -> None:
        while not scope.cancel_called:
            await asyncio.sleep(_LISTEN_AFTER)
            with suppress(StoreError):
                if await self._store.wait(log, after=0, timeout=600):
                    scope.cancel()
