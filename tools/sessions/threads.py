"""create_session, get_session and list_sessions."""

from typing import Annotated

from pydantic import Field, StringConstraints

from conversation.threads import SESSION_PREFIX
from sessions.messages import iso
from tools.arguments import Mark
from tools.base import Reply
from tools.call import Call
from tools.sessions.shared import AgentRequest, AgentTool, Metadata, Name, ScopedRequest


class CreateRequest(AgentRequest):
    """What a new session is for."""

    purpose: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
    metadata: Metadata = {}


class GetRequest(ScopedRequest):
    """A session to read, as its latest messages or as a recap."""

    session_id: Name
    recap: bool = Field(False, description="A short digest instead of messages")
    limit: int = Field(50, ge=0, le=1000)


class ListSessionsRequest(AgentRequest):
    """Which sessions and threads to list."""

    query: str | None = Field(None, max_length=200, description="Words of the purpose")
    limit: int = Field(20, ge=1, le=200)
    sessions_only: Annotated[bool, Mark.UNLISTED] = False


async def create_session(request: CreateRequest, call: Call) -> Reply:
    thread = await call.services.sessions.create(call.caller, request.purpose, request.metadata)
    return {"session_id": thread.id, "created_by": thread.created_by, "created_at": iso(thread.created_at)}


async def get_session(request: GetRequest, call: Call) -> Reply:
    visible = await call.services.sessions.read(request.session_id, call.caller)
    session = {"id": visible.thread.id, **visible.summary(), "metadata": visible.thread.metadata}
    reply = {"session": session, "message_count": len(visible.messages)}
    if request.recap:
        return reply | {"recap": visible.recap()}
    return reply | {"messages": [visible.show(message) for message in visible.messages[::-1][: request.limit]]}


async def list_sessions(request: ListSessionsRequest, call: Call) -> Reply:
    sessions = call.services.sessions
    logs = await sessions.logs(call.caller, SESSION_PREFIX if request.sessions_only else "")
    if request.query:
        from sessions.search import threads_about

        logs = await threads_about(request.query, logs, sessions, call.caller)
    found = await sessions.latest(logs, call.caller, request.limit + 1)
    shown = [visible.summary() for visible in found[: request.limit]]
    return {"sessions": shown, "count": len(shown), "has_more": len(found) > request.limit}


TOOLS = [
    AgentTool(
        name="create_session",
        description="Start a record that agents and models share. Its id also works as any tool's continuation_id.",
        request=CreateRequest,
        additive=True,
        answer=create_session,
    ),
    AgentTool(
        name="get_session",
        description="Read a session or thread, newest first. After losing your context, ask for its recap.",
        request=GetRequest,
        permission="read",
        answer=get_session,
    ),
    AgentTool(
        name="list_sessions",
        description="Find earlier sessions and threads, latest first.",
        request=ListSessionsRequest,
        permission="read",
        answer=list_sessions,
    ),
]
