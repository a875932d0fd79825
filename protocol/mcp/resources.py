"""MCP resources: sessions and an agent's memory. Each is read through its tool, under the same rules and limits."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

import mcp_types as types
from mcp import MCPError
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ResourceUpdated
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from conversation.caller import Caller
from foundation.errors import ConferError
from foundation.pages import to_text
from protocol.mcp.context import Identify, McpContext
from protocol.mcp.subscriptions import Subscriptions, memory_changes, session_changes
from runtime.dispatcher import Dispatcher
from sessions.notes import EVERY_SCOPE
from storage.base import StoreError
from tools.base import Reply

_JSON = "application/json"
_LEGACY_NOT_FOUND = -32002
_NO_SUCH_RESOURCE = "There is no such resource for you. See resources/templates/list."
_SESSION = re.compile(r"session://([\w-]{1,64})(?:/messages/(\d{1,4}))?/?", re.ASCII)
_MEMORY = re.compile(r"agent://([^/]{1,1200})/memory/?")
_TEMPLATES = (
    ("get_session", "session", "session://{id}", "A session or thread, with its latest messages"),
    ("get_session", "session-messages", "session://{id}/messages/{limit}", "The same, with up to 1000 messages"),
    ("list_memory", "memory", "agent://{id}/memory", "Your own notes"),
)


def handlers(dispatcher: Dispatcher, identify: Identify, subscriptions: Subscriptions) -> dict[str, Any]:
    """The handlers for resources, as keyword arguments for the SDK's Server."""
    resources = _ResourceHandlers(dispatcher, identify, subscriptions)
    return {
        "on_list_resources": resources.listing,
        "on_list_resource_templates": resources.templates,
        "on_read_resource": resources.read,
        "on_subscriptions_listen": resources.listen,
        "on_subscribe_resource": resources.subscribe,
        "on_unsubscribe_resource": resources.unsubscribe,
    }


class _ResourceHandlers:
    def __init__(self, dispatcher: Dispatcher, identify: Identify, subscriptions: Subscriptions) -> None:
        self._dispatcher = dispatcher
        self._identify = identify
        self._subscriptions = subscriptions
        self._legacy: dict[str, asyncio.Task[None]] = {}  # the one local client's; HTTP keeps its own in the store

    async def templates(self, _: McpContext, __: object) -> types.ListResourceTemplatesResult:
        offered = [
            types.ResourceTemplate(name=name, uri_template=template, description=description, mime_type=_JSON)
            for tool, name, template, description in _TEMPLATES
            if tool in self._dispatcher.tools
        ]
        return types.ListResourceTemplatesResult(resource_templates=offered)

    async def listing(self, context: McpContext, _: object) -> types.ListResourcesResult:
        caller = self._identify(context)
        tools = self._dispatcher.tools
        found = {}
        if "list_sessions" in tools and "get_session" in tools:
            reply = await self._dispatcher.call("list_sessions", {"sessions_only": True}, caller)
            if reply["status"] == "error":
                raise _error(reply["code"], reply["content"])
            found = {f"session://{each['session_id']}": each["purpose"] for each in reply["sessions"]}
        if "list_memory" in tools:
            found[f"agent://{quote(caller.name, safe='')}/memory"] = "Your memory"
        listed = [types.Resource(uri=uri, name=name, mime_type=_JSON) for uri, name in found.items()]
        return types.ListResourcesResult(resources=listed)

    async def read(self, context: McpContext, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        reply = await _fetch(self._dispatcher, self._identify(context), params.uri, _is_modern(context))
        if session := reply.get("session"):
            statistics = {key: session[key] for key in ("message_count", "participants")}
            body = {"session": session, "messages": reply["messages"], "statistics": statistics}
        else:
            body = {key: reply[key] for key in ("entries", "count", "has_more")}
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=params.uri, mime_type=_JSON, text=to_text(body))]
        )

    async def listen(
        self, context: McpContext, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        # A bus for this stream alone, since whether a message is news depends on who may read it.
        bus = InMemorySubscriptionBus()
        caller = self._identify(context)
        tasks = []
        uris = dict.fromkeys(params.notifications.resource_subscriptions or ())
        self._subscriptions.require_room(caller, len(uris))
        watched = {uri: await self._updates(context, uri) for uri in uris}
        try:
            for uri, changes in watched.items():
                tasks.append(self._subscriptions.start(caller, changes, partial(bus.publish, ResourceUpdated(uri=uri))))
            return await ListenHandler(bus)(context, params)
        finally:
            for task in tasks:
                task.cancel()

    async def subscribe(self, context: McpContext, params: types.SubscribeRequestParams) -> types.EmptyResult:
        caller = self._identify(context)
        changes = await self._updates(context, params.uri)
        if params.uri not in self._legacy or self._legacy[params.uri].done():
            notify: Callable[[], Awaitable[None]] = partial(context.session.send_resource_updated, params.uri)
            self._legacy[params.uri] = self._subscriptions.start(caller, changes, notify)
        return types.EmptyResult()

    async def unsubscribe(self, _: McpContext, params: types.UnsubscribeRequestParams) -> types.EmptyResult:
        if task := self._legacy.pop(params.uri, None):
            task.cancel()
        return types.EmptyResult()

    async def _updates(self, context: McpContext, uri: str) -> AsyncIterator[None]:
        return await updates(self._dispatcher, self._identify(context), uri, modern=_is_modern(context))


async def updates(dispatcher: Dispatcher, caller: Caller, uri: str, *, modern: bool = False) -> AsyncIterator[None]:
    """An iterator that yields at each change of a resource from now on.

    Raises MCPError unless the caller may read it.
    """
    reply = await _fetch(dispatcher, caller, uri, modern, limit=1)
    try:
        if session := reply.get("session"):
            return await session_changes(dispatcher.services, caller, session["id"])
        return await memory_changes(dispatcher.services, caller)
    except ConferError as error:
        raise _error(error.code, str(error), uri, modern) from error


async def _fetch(dispatcher: Dispatcher, caller: Caller, uri: str, modern: bool, limit: int | None = None) -> Reply:
    """Read a resource through its tool. Raises MCPError if that fails."""
    reply: Reply = {"status": "error", "code": "NOT_FOUND", "content": _NO_SUCH_RESOURCE}
    session = _SESSION.fullmatch(uri)
    memory = _MEMORY.fullmatch(uri)
    if session and "get_session" in dispatcher.tools:
        reply = await dispatcher.call("get_session", {"session_id": session[1], "limit": limit or session[2]}, caller)
    elif memory and "list_memory" in dispatcher.tools:
        if unquote(memory[1]) == caller.name:
            arguments = {"session_id": EVERY_SCOPE, "values": True, "limit": limit or 1000}
            reply = await dispatcher.call("list_memory", arguments, caller)
        else:
            await dispatcher.services.audit.record("refused", caller.name, resource=uri[:200])
    if reply["status"] == "error":
        raise _error(reply["code"], reply["content"], uri, modern)
    return reply


def _error(code: str, message: str, uri: str | None = None, modern: bool = True) -> MCPError:
    """A Confer error code as the MCP error that the client's protocol version expects."""
    if code.endswith("NOT_FOUND"):
        return MCPError(types.INVALID_PARAMS if modern else _LEGACY_NOT_FOUND, message, {"uri": uri})
    ours = code in (StoreError.code, "INTERNAL")
    return MCPError(types.INTERNAL_ERROR if ours else types.INVALID_REQUEST, message, {"code": code})


def _is_modern(context: McpContext) -> bool:
    return context.session.protocol_version in MODERN_PROTOCOL_VERSIONS
