"""What a tool is."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from conversation.caller import Permission
from foundation.errors import ConferError
from tools.arguments import Arguments
from tools.call import Call

R = TypeVar("R", bound=Arguments)

# A tool's own keys. The dispatcher adds the thread's id, a default status, warnings, files, usage and metadata.
Reply = dict[str, Any]


class EarlyReply(Exception):
    """Ends a call well before any model is asked: a dry run, or nothing to review."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


@dataclass(frozen=True, kw_only=True)
class Tool(ABC, Generic[R]):
    """A tool holds no state: a call's is in Call, and a process's in Services."""

    name: str
    description: str
    request: type[R]
    permission: Permission = "write"
    read_only: bool = True  # MCP's hint: it changes nothing but its own thread
    additive: bool = False  # it only adds to Confer's own store, which a client need not ask the user about
    runs_code: bool = False  # off for remote callers unless the operator allows it
    lengthy: bool = False  # may outlast a client's patience and so become a job, as every ModelRequest may
    paged: bool = True  # False if the tool keeps its own replies short, so that they always parse whole
    failure: Callable[[ConferError], Reply] | None = None  # further keys for its error replies

    @abstractmethod
    async def run(self, request: R, call: Call) -> Reply: ...


@dataclass(frozen=True, kw_only=True)
class SimpleTool(Tool[R]):
    """A tool that answers in one go."""

    answer: Callable[[R, Call], Awaitable[Reply]]

    async def run(self, request: R, call: Call) -> Reply:
        return await self.answer(request, call)
