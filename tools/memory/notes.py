"""set_memory, get_memory, list_memory and delete_memory."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from tools.arguments import Mark
from tools.base import Reply
from tools.call import Call
from tools.sessions.shared import AgentTool, Metadata, ScopedRequest

_YEAR = 365 * 86400


def _one_word(key: str) -> str:
    if " " in key or not key.isprintable():
        raise ValueError("must have no spaces or control characters")
    return key


class KeyRequest(ScopedRequest):
    """One of the caller's notes, by its key."""

    key: Annotated[str, AfterValidator(_one_word)] = Field(min_length=1, max_length=255)


class SetRequest(KeyRequest):
    """A note to keep, and for how long."""

    value: Any = Field(description="Text or any JSON value")
    expires_in: float = Field(0, ge=0, le=_YEAR, description="Seconds; default never")
    overwrite: bool = Field(True, description="false fails if the key is set, atomically")
    metadata: Metadata = {}


class ListNotesRequest(ScopedRequest):
    """Which of the caller's notes to list."""

    prefix: str = Field("", max_length=255)
    limit: int = Field(50, ge=1, le=1000)
    offset: int = Field(0, ge=0)
    values: Annotated[bool, Mark.UNLISTED] = False


async def set_memory(request: SetRequest, call: Call) -> Reply:
    note = await call.services.notes.set(
        call.caller,
        request.key,
        request.value,
        session_id=request.session_id,
        seconds=request.expires_in or None,
        overwrite=request.overwrite,
        metadata=request.metadata,
    )
    shown = {key: note[key] for key in ("key", "scope", "expires_at")}
    return shown | {"session_scoped": bool(request.session_id), "stored_at": note["updated_at"]}


async def get_memory(request: KeyRequest, call: Call) -> Reply:
    return await call.services.notes.get(call.caller, request.key, request.session_id)


async def list_memory(request: ListNotesRequest, call: Call) -> Reply:
    notes = call.services.notes
    found = await notes.listing(call.caller, request.session_id, request.prefix, values=request.values)
    page = found[request.offset : request.offset + request.limit]
    return {"entries": page, "count": len(page), "has_more": request.offset + len(page) < len(found)}


async def delete_memory(request: KeyRequest, call: Call) -> Reply:
    await call.services.notes.delete(call.caller, request.key, request.session_id)
    return {"key": request.key, "deleted": True}


TOOLS = [
    AgentTool(
        name="set_memory",
        description="Keep a note that only you can read: global, or for one session_id.",
        request=SetRequest,
        read_only=False,
        answer=set_memory,
    ),
    AgentTool(
        name="get_memory",
        description="Read one of your notes, with the session_id it was set with, if any.",
        request=KeyRequest,
        permission="read",
        answer=get_memory,
    ),
    AgentTool(
        name="list_memory",
        description="List your notes' keys: global ones, a session_id's, or \"all\".",
        request=ListNotesRequest,
        permission="read",
        answer=list_memory,
    ),
    AgentTool(
        name="delete_memory",
        description="Delete one of your notes.",
        request=KeyRequest,
        read_only=False,
        answer=delete_memory,
    ),
]
