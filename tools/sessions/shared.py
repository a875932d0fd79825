"""What the session and memory tools have in common: who is acting, and the form of their replies."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeVar

from pydantic import Field, StringConstraints

from consultation.log import CallLog
from conversation.caller import Caller
from foundation.errors import ConferError, RefusedError
from tools.arguments import Arguments, Mark
from tools.base import Reply, Tool, ToolResult
from tools.call import Call

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Metadata = Annotated[dict[str, Any], Field(description="JSON object")]

_SUGGESTIONS = {
    "SESSION_NOT_FOUND": ["Find the id with list_sessions or search_context.", "Start afresh with create_session."],
    "MESSAGE_NOT_FOUND": ["See the ids with get_messages."],
    "MEMORY_NOT_FOUND": ['See every key with list_memory and session_id "all".'],
    "KEY_EXISTS": ["Read it with get_memory.", "Replace it with overwrite true."],
    "CONTENT_TOO_LARGE": ["Split it, or save it to a file and give the path."],
    "INVALID_INPUT": ["Correct the argument that the error names, and call again."],
    "STORE_UNAVAILABLE": ["Retry shortly. If this was a write, first check whether it arrived."],
}


class AgentRequest(Arguments):
    """A request that may say which of a client's agents makes it."""

    agent: Name | None = Field(None, description="Your name, if agents share this client")
    # Shared Context Server's clients send this with every call. Here identity comes with the connection.
    auth_token: Annotated[str | None, Mark.UNLISTED] = Field(None, repr=False)

    def session_named(self) -> str | None:
        """The session that the call is about, for the audit log."""
        return self.model_dump(include={"session_id"}).get("session_id")


class ScopedRequest(AgentRequest):
    """A request that may be about one session."""

    session_id: Name | None = None


R = TypeVar("R", bound=AgentRequest)


def _failure(error: ConferError) -> Reply:
    suggestions = _SUGGESTIONS.get(error.code, ["Do as the error says; the same call would fail again now."])
    return {"success": False, "error": str(error), "suggestions": suggestions}


def _acting(caller: Caller, agent: str | None) -> Caller:
    if agent is None or agent == caller.name:
        return caller
    if caller.remote:
        raise RefusedError(f"Your token says that you are {caller.name}. Leave out `agent`, or use that agent's token.")
    return replace(caller, name=agent, permissions=caller.permissions - {"admin"})


@dataclass(frozen=True, kw_only=True)
class AgentTool(Tool[R]):
    """A session or memory tool: it acts as the agent that the request names, and its reply has `success`."""

    answer: Callable[[R, Call], Awaitable[Reply]]
    failure: Callable[[ConferError], Reply] | None = _failure

    async def run(self, request: R, call: Call, log: CallLog) -> ToolResult:
        log.attribute(call.caller.name, request.session_named())  # first, since taking the agent's name may be refused
        caller = _acting(call.caller, request.agent)
        log.attribute(caller.name, request.session_named())
        return ToolResult({"success": True} | await self.answer(request, replace(call, caller=caller)))
