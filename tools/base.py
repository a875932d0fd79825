"""The kinds of tool. A tool is a declaration: a name, a request model, and a function from request to reply keys."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from consultation.consultant import Consultant
from consultation.log import CallLog
from consultation.question import Asker
from conversation.caller import Permission
from foundation.errors import ConferError
from tools.arguments import Arguments, ModelRequest
from tools.call import Call

R = TypeVar("R", bound=Arguments)
M = TypeVar("M", bound=ModelRequest)

# A tool's own keys. The dispatcher adds the thread's id, a default status, warnings, files, usage and metadata.
Reply = dict[str, Any]


@dataclass(frozen=True)
class ToolResult:
    """What a tool hands back. A subclass adds typed facts for a front that shows more than the keys."""

    keys: Reply


@dataclass(frozen=True, kw_only=True)
class Tool(ABC, Generic[R]):
    """The base of every tool. A tool holds no state: a call's is in its log, and a process's in Services."""

    name: str
    description: str
    request: type[R]
    permission: Permission = "write"
    read_only: bool = True  # MCP's hint: it changes nothing but its own thread
    additive: bool = False  # it only adds to Confer's own store, which a client need not ask the user about
    runs_code: bool = False  # off for remote callers unless the operator allows it
    lengthy: bool = False  # may outlast a client's limit and so become a job, as every ModelRequest may
    paged: bool = True  # False if the tool keeps its own replies short, so that they always parse whole
    failure: Callable[[ConferError], Reply] | None = None  # further keys for its error replies

    @abstractmethod
    async def run(self, request: R, call: Call, log: CallLog) -> ToolResult: ...


@dataclass(frozen=True, kw_only=True)
class SimpleTool(Tool[R]):
    """A tool that answers in one go, without a model."""

    answer: Callable[[R, Call], Awaitable[Reply]]

    async def run(self, request: R, call: Call, log: CallLog) -> ToolResult:
        return ToolResult(await self.answer(request, call))


@dataclass(frozen=True, kw_only=True)
class ModelTool(Tool[M]):
    """A tool that answers in one go by consulting models on a thread."""

    answer: Callable[[M, Call, Consultant], Awaitable[Reply]]

    async def run(self, request: M, call: Call, log: CallLog) -> ToolResult:
        return ToolResult(await self.answer(request, call, consultant_for(call, log)))


def consultant_for(call: Call, log: CallLog) -> Consultant:
    """The consultant of a call whose thread the dispatcher has opened."""
    assert log.thread
    services = call.services
    access = services.file_access(call.caller)
    asker = Asker(log.run.tool, call.caller, log.thread, access, services.may_run_programs(call.caller))
    return Consultant(asker, services, log)
