"""MCP prompts: the slash commands that a client offers for each tool."""

from typing import Any

from protocol.dispatcher import Dispatcher


def handlers(dispatcher: Dispatcher) -> dict[str, Any]:
    """Keyword arguments for the SDK's Server."""
    return {}
