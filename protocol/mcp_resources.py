"""MCP resources, and subscriptions to them."""

from collections.abc import Callable
from typing import Any

from mcp.server.context import ServerRequestContext

from conversation.caller import Caller
from protocol.dispatcher import Dispatcher


def handlers(dispatcher: Dispatcher, identify: Callable[[ServerRequestContext[Any]], Caller]) -> dict[str, Any]:
    """Keyword arguments for the SDK's Server."""
    return {}
