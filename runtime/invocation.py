"""One call as the runtime holds it, from before its arguments are read until its reply is given."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from consultation.log import CallLog
from conversation.caller import Caller
from tools.base import Reply, Tool, ToolResult


@dataclass(frozen=True)
class Invocation:
    """A call that has been begun. Its log can be watched while it runs."""

    caller: Caller
    log: CallLog
    page_chars: int | None = None  # the longest reply that the caller's client shows whole, if it has a limit
    started: asyncio.Event = field(default_factory=asyncio.Event)  # set once the arguments and thread are accepted

    @property
    def tool(self) -> str:
        return self.log.run.tool


class Dialect(Protocol):
    """Another program's names for arguments and replies, which the dispatcher applies on the way in and out."""

    def tools(self, own: Mapping[str, Tool[Any]]) -> dict[str, Tool[Any]]:
        """The tools to serve, given Confer's own."""

    def translate(self, tool: Tool[Any], arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments under Confer's names. Raises InputError."""

    def render(self, invocation: Invocation, arguments: dict[str, Any], result: ToolResult, reply: Reply) -> Reply:
        """The finished reply, which may be an error, as the caller expects it. `arguments` are as they came."""
