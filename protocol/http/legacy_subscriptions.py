"""A legacy session's subscriptions. Any replica notes them in a log; the one that holds its GET stream follows it."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from functools import partial

import mcp_types as types
from mcp import MCPError
from mcp.server.context import CallNext, HandlerResult
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from conversation.caller import Caller
from protocol.http.legacy import SESSION_HEADER, is_legacy, session_log
from protocol.mcp.context import McpContext
from protocol.mcp.resources import updates
from protocol.mcp.subscriptions import PER_CALLER, Subscriptions
from runtime.dispatcher import Dispatcher
from storage.base import Entry, StoreError

_KEPT = 7 * 86400
_PING_SECONDS = 15
_CONFIRM_SECONDS = 2
_NOT_FOUND = -32002


def _wanted(entries: Iterable[Entry]) -> set[str]:
    """The URIs that are subscribed to, after all the entries of a session's log."""
    return {uri for uri, subscribing in dict(entry.value for entry in entries).items() if subscribing}


class LegacySubscriptions:
    """Serves resources/subscribe, resources/unsubscribe and the GET stream that reports changes."""

    def __init__(self, dispatcher: Dispatcher, running: Subscriptions) -> None:
        self._dispatcher = dispatcher
        self._store = dispatcher.services.store
        self._running = running

    async def intercept(self, ctx: McpContext, call_next: CallNext) -> HandlerResult:
        """MCP middleware: answer subscribe and unsubscribe, in place of the handlers that keep them in one process."""
        request = ctx.request
        subscribing = ctx.method == "resources/subscribe"
        if not (subscribing or ctx.method == "resources/unsubscribe") or request is None:
            return await call_next(ctx)
        if not is_legacy(request) or SESSION_HEADER not in request.headers:
            return await call_next(ctx)
        uri = types.SubscribeRequestParams.model_validate(ctx.params).uri
        try:
            await self._change(request, uri, subscribing)
        except StoreError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error
        return {}

    async def _change(self, request: Request, uri: str, subscribing: bool) -> None:
        log = session_log(request, "subscriptions")
        wanted = _wanted(await self._store.read(log))
        if subscribing == (uri in wanted):
            return
        if subscribing and len(wanted) >= PER_CALLER:
            raise MCPError(types.INVALID_REQUEST, f"One agent may have {PER_CALLER} subscriptions. End some first.")
        if subscribing:
            await updates(self._dispatcher, request.state.caller, uri)  # raises unless the caller may read it
        seq = await self._store.append(log, [[uri, subscribing]], ttl=_KEPT)
        # Whatever is written after the reply must be noticed, so wait until the stream has caught up.
        await self._store.wait(f"{log}/{seq}", after=0, timeout=_CONFIRM_SECONDS)

    async def forget(self, request: Request) -> None:
        await self._store.drop(session_log(request, "subscriptions"))

    def stream(self, request: Request) -> Response:
        headers = {"cache-control": "no-cache, no-transform", "x-accel-buffering": "no"}
        return StreamingResponse(self._events(request), headers=headers, media_type="text/event-stream")

    async def _events(self, request: Request) -> AsyncIterator[str]:
        changed: asyncio.Queue[str] = asyncio.Queue(PER_CALLER)
        following = asyncio.create_task(self._follow(request, changed))
        try:
            while not following.done():
                yield ": ping\n\n"
                with suppress(TimeoutError):
                    while uri := await asyncio.wait_for(changed.get(), _PING_SECONDS):
                        update = {"jsonrpc": "2.0", "method": "notifications/resources/updated", "params": {"uri": uri}}
                        yield f"event: message\ndata: {json.dumps(update)}\n\n"
        finally:
            following.cancel()

    async def _follow(self, request: Request, changed: asyncio.Queue[str]) -> None:
        """Watch what the session subscribes to, and put each URI that changes into the queue.

        It ends when the store fails or a limit is reached; the client then opens a new stream.
        """
        log = session_log(request, "subscriptions")
        caller = request.state.caller
        watching: dict[str, asyncio.Task[None]] = {}
        try:
            with suppress(StoreError, MCPError):
                entries = await self._store.read(log)
                missed = _wanted(entries)  # these may have changed while the client had no stream
                while True:
                    wanted = _wanted(entries)
                    for uri in watching.keys() - wanted:
                        watching.pop(uri).cancel()
                    for uri in wanted - watching.keys():
                        if changes := await self._unless_deleted(caller, uri):
                            watching[uri] = self._running.start(caller, changes, partial(changed.put, uri))
                    while missed:
                        await changed.put(missed.pop())
                    if entries:
                        await self._store.append(f"{log}/{len(entries)}", [0], ttl=60)
                    while await self._store.wait(log, after=len(entries), timeout=600) <= len(entries):
                        pass
                    entries = await self._store.read(log)
        finally:
            for task in watching.values():
                task.cancel()

    async def _unless_deleted(self, caller: Caller, uri: str) -> AsyncIterator[None] | None:
        try:
            return await updates(self._dispatcher, caller, uri)
        except MCPError as error:
            if error.error.code != _NOT_FOUND:
                raise
        return None
