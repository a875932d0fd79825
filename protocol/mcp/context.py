"""What the MCP SDK tells a handler about its request."""

from collections.abc import Callable
from typing import Any

from mcp.server.context import ServerRequestContext

from conversation.caller import Caller

McpContext = ServerRequestContext[Any]
Identify = Callable[[McpContext], Caller]


def client_name(context: McpContext) -> str:
    """The name that the client gave for itself, or an empty string."""
    params = context.session.client_params
    return params.client_info.name[:100] if params else ""
