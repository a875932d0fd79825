"""Shared sessions: creating, writing, reading, finding and waiting on threads, as one caller may."""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from accounting.audit import Audit
from accounting.rescue import Rescue
from conf import limits
from conversation.caller import Caller, Visibility
from conversation.threads import SESSION_PREFIX, Thread, Threads
from conversation.turn_data import TurnData
from conversation.turns import MESSAGE_TOOL, Turn
from foundation.errors import InputError, NotFoundError, RefusedError
from sessions.index import SearchIndex
from sessions.membership import ThreadMembership, thread_id_of
from sessions.messages import Filter
from sessions.transcripts import Transcripts
from sessions.visible import VisibleMessages
from storage.base import LogInfo, Store
from workspace.diffs.masking import mask_text

RECHECK_SECONDS = 5.0  # the store announces growth, but not deletion
_LOADED_AT_ONCE = 20


def require_storable(name: str, value: Any) -> None:
    """Raise InputError if an argument is too large to store, or is not valid JSON."""
    try:
        size = len(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, allow_nan=False))
    except ValueError:
        raise InputError(f"`{name}` holds NaN or Infinity, which JSON does not have. Send it as a string.") from None
    if size > limits.MESSAGE_CHARS:
        raise InputError(
            f"`{name}` has {size:,} characters, and the limit is {limits.MESSAGE_CHARS:,}. Nothing was stored."
            " Split it, or save it to a file and give the path.",
            code="CONTENT_TOO_LARGE",
        )


def compose(
    caller: Caller,
    content: str,
    known_secrets: tuple[str, ...],
    *,
    visibility: Visibility = "public",
    metadata: Mapping[str, Any] | None = None,
    parent: int | None = None,
) -> Turn:
    """Make the turn for an agent's message. A provider may get its masked `text`, so the original is kept apart."""
    if not content.strip():
        raise InputError("`content` is empty. Say something in it.")
    require_storable("content", content)
    require_storable("metadata", metadata)
    text, masked = mask_text(content, known_secrets)
    data = TurnData(verbatim=content if masked else None, metadata=metadata or None, parent=parent or None)
    return Turn("user", text, MESSAGE_TOOL, caller.name, caller.kind, visibility=visibility, data=data)


class Sessions:
    """The operations behind the session tools. Each shows a caller only what it may read."""

    def __init__(self, store: Store, threads: Threads, audit: Audit, rescue: Rescue) -> None:
        self._rescue = rescue
        self._store = store
        self._threads = threads
        self._audit = audit
        self._transcripts = Transcripts(threads)
        self.membership = ThreadMembership(store)
        self.index = SearchIndex(store, threads)

    async def create(self, caller: Caller, purpose: str, metadata: Mapping[str, Any]) -> Thread:
        """Start a session and store it at once, so that others can join it."""
        require_storable("metadata", metadata)
        thread = self._threads.new(caller, purpose, thread_id=SESSION_PREFIX + secrets.token_hex(8))
        thread.metadata = metadata
        await self._threads.append(thread, [])
        await self._audit.record("session_created", caller.name, thread.id)
        return thread

    async def add(self, session_id: str, caller: Caller, message: Turn) -> Turn:
        """Append a message to a session or thread, and return it with its id."""
        if not caller.can_read(message.visibility, message.sender, message.sender_type):
            raise RefusedError("Only an admin may write admin_only messages. Choose another visibility.")
        # A session has no owner or cap to check, and appending finds out whether it exists.
        thread = Thread(session_id, "", 0, stored=True)
        if not thread.is_session:
            thread = await self._threads.load(session_id, caller)
            self._threads.require_room(thread)
        parent = message.data.parent
        if parent and not (await self.read(session_id, caller)).has(parent):
            raise NotFoundError(
                f"There is no message {parent} in {session_id}. Take parent_message_id from get_messages.",
                code="MESSAGE_NOT_FOUND",
            )
        (stored,) = await self._threads.append(thread, [message])
        await self.membership.join(thread, caller)
        await self._audit.record(
            "message_added", caller.name, session_id, message_id=stored.id, visibility=stored.visibility
        )
        return stored

    async def read(self, session_id: str, caller: Caller) -> VisibleMessages:
        """The messages of a session or thread that the caller may read. Reading a session joins it."""
        if not session_id.startswith(SESSION_PREFIX):  # sessions are polled too often to look each time
            await self._rescue.adopt_orphans()
        transcript = await self._transcripts.load(session_id, caller)
        await self.membership.join(transcript.thread, caller)
        return VisibleMessages(transcript, caller)

    async def wait(
        self, session_id: str, caller: Caller, after: int, seconds: float, only: Filter | None = None
    ) -> VisibleMessages:
        """Wait until the thread has a later message that the caller may read, or the time is up, and return it."""
        deadline = time.monotonic() + seconds
        while True:
            visible = await self.read(session_id, caller)
            left = deadline - time.monotonic()
            if left <= 0 or visible.select(only, after):
                return visible
            await self._store.wait(visible.thread.log, after=visible.length + 1, timeout=min(left, RECHECK_SECONDS))

    async def listing(self, caller: Caller, limit: int) -> list[VisibleMessages]:
        """The threads that the caller may find, those with the latest messages first."""
        return await self.latest(await self.logs(caller), caller, limit)

    async def logs(self, caller: Caller, id_prefix: str = "") -> list[LogInfo]:
        """The logs of the threads that the caller may find, most recently written first."""
        await self._rescue.adopt_orphans()
        return await self.membership.logs(caller, id_prefix)

    async def latest(self, logs: Sequence[LogInfo], caller: Caller, limit: int) -> list[VisibleMessages]:
        """Those of the listed threads that have the latest messages for the caller."""
        found: list[VisibleMessages] = []
        async for log, visible in self.opened(logs, caller):
            if len(found) == limit and found[-1].updated_at >= log.updated_at:
                break  # no later thread can rank higher, whatever it hides
            found = sorted([*found, visible], key=lambda each: each.updated_at, reverse=True)[:limit]
        return found

    async def opened(self, logs: Sequence[LogInfo], caller: Caller) -> AsyncIterator[tuple[LogInfo, VisibleMessages]]:
        """The listed threads in their order, a few in memory at a time."""

        async def load(log: LogInfo) -> VisibleMessages | None:
            with suppress(NotFoundError):  # deleted since it was listed
                return VisibleMessages(await self._transcripts.load(thread_id_of(log), caller, log), caller)
            return None

        for start in range(0, len(logs), _LOADED_AT_ONCE):
            batch = logs[start : start + _LOADED_AT_ONCE]
            for log, visible in zip(batch, await asyncio.gather(*map(load, batch)), strict=True):
                if visible:
                    yield log, visible
