"""add_message and get_messages."""

from functools import partial

from pydantic import Field

from conf.clients import client_limits
from conversation.caller import Visibility
from sessions.messages import Filter, iso
from sessions.sessions import compose
from tools.base import Reply
from tools.call import Call
from tools.sessions.shared import AgentTool, Metadata, Name, ScopedRequest

_REDACTED_AT_ONCE = 4000  # characters; for fewer, going to a thread takes longer than the work


class AddRequest(ScopedRequest):
    """A message to post, and who may read it."""

    session_id: Name
    content: str
    visibility: Visibility = Field("public", description="agent_only: agents of your type. Models see only public")
    metadata: Metadata = {}
    parent_message_id: int | None = Field(None, ge=1)


class ReadRequest(ScopedRequest):
    """Which messages to read, and how long to wait for the first."""

    session_id: Name
    after: int = Field(0, ge=0, description="A message id")
    wait_seconds: float = Field(0, ge=0, description="If there is none yet")
    limit: int = Field(50, ge=1, le=1000)
    offset: int = Field(0, ge=0)
    visibility_filter: Visibility | None = None


async def add_message(request: AddRequest, call: Call) -> Reply:
    """Post a message. Agents read it as written, and models with its secrets masked."""
    draft = partial(
        compose,
        call.caller,
        request.content,
        call.services.secrets,
        visibility=request.visibility,
        metadata=request.metadata,
        parent=request.parent_message_id,
    )
    message = draft() if len(request.content) < _REDACTED_AT_ONCE else await call.services.off_loop(draft)
    stored = await call.services.sessions.add(request.session_id, call.caller, message)
    if stored.text != request.content and stored.visibility == "public":
        call.warn("The message seems to hold a secret. Agents read it as written; models get it redacted.")
    return {"message_id": stored.id, "timestamp": iso(stored.at)}


async def get_messages(request: ReadRequest, call: Call) -> Reply:
    """Give a page of messages, after waiting for one if there is none yet."""
    only = Filter(request.visibility_filter)
    limits = client_limits(call.caller.client, call.settings, is_remote=call.caller.remote)
    seconds = min(request.wait_seconds, limits.wait_seconds)
    call.progress("Waiting for a message")
    visible = await call.services.sessions.wait(request.session_id, call.caller, request.after, seconds, only)
    selected = visible.select(only, request.after)
    page = selected[request.offset : request.offset + request.limit]
    if not selected and seconds < request.wait_seconds:
        call.warn(f"The wait ended after {seconds:g} s, before your client would time out. Call again to go on.")
    return {
        "count": len(page),
        "total_count": len(selected),
        "has_more": request.offset + len(page) < len(selected),
        "last_message_id": page[-1].id if page else request.after,
        "messages": [visible.show(message) for message in page],
    }


TOOLS = [
    AgentTool(
        name="add_message",
        description="Post to a session or thread, for other agents and for models consulted on it.",
        request=AddRequest,
        additive=True,
        answer=add_message,
    ),
    AgentTool(
        name="get_messages",
        description="Read a session's messages, oldest first, or wait for new ones: pass last_message_id as after.",
        request=ReadRequest,
        permission="read",
        answer=get_messages,
    ),
]
