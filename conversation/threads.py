"""Threads. Each is one log: a header, then its turns."""

import asyncio
import re
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from conf.settings import Settings
from conversation.caller import Caller
from conversation.turn_data import TurnData
from conversation.turns import Turn
from foundation.errors import InputError, NotFoundError
from storage.base import LogInfo, Store

T = TypeVar("T")

SESSION_PREFIX = "session_"
LOG_PREFIX = "thread/"
SUMMARIES_PREFIX = "summaries/"  # a record of the latest summaries of a thread
INDEX_PREFIX = "search-index/"  # a record of a thread's words
_SHORTEST_ID = 4
_ID = re.compile(r"[\w-]{1,64}", re.ASCII)


@dataclass
class Thread:
    """A conversation. A session is a thread that any agent with its id may join."""

    id: str
    created_by: str
    created_at: float
    purpose: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    turns: list[Turn] = field(default_factory=list)
    stored: bool = False
    writing: asyncio.Lock = field(default_factory=asyncio.Lock, repr=False, compare=False)

    @property
    def is_session(self) -> bool:
        return self.id.startswith(SESSION_PREFIX)

    @property
    def log(self) -> str:
        return LOG_PREFIX + self.id

    def latest(self, read: Callable[[TurnData], T | None], *, tool: str | None = None) -> T | None:
        """The newest value that `read` finds in the data of a turn, of this tool if one is given."""
        values = (read(turn.data) for turn in reversed(self.turns) if tool in (None, turn.tool))
        return next((value for value in values if value is not None), None)


class ListedThread(NamedTuple):
    """A thread as a listing shows it."""

    thread: Thread  # without its turns
    turn_count: int
    updated_at: float


class Threads:
    """Creates, loads, extends and lists the threads in the store."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._turn_cap = settings.thread_turns
        self.ttl = settings.thread_hours * 3600

    def new(self, caller: Caller, purpose: str = "", *, thread_id: str | None = None) -> Thread:
        """Start a thread, which is not stored until its first append."""
        return Thread(thread_id or str(uuid.uuid4()), caller.name, time.time(), purpose)

    async def load(self, thread_id: str, caller: Caller, *, turns: bool = True) -> Thread:
        """Load a thread with every turn, whatever its visibility. A session opens for anyone who has its id."""
        valid = _ID.fullmatch(thread_id)
        entries = await self._store.read(LOG_PREFIX + thread_id, limit=None if turns else 1) if valid else []
        thread = Thread(thread_id, **entries[0].value, stored=True) if entries else None
        if thread is None or not (thread.is_session or caller.owns(thread.created_by)):
            raise self._unknown(thread_id, () if caller.remote else await self.starting_with(thread_id))
        thread.turns = [Turn.from_json(value, seq - 1) for seq, value in entries[1:]]
        return thread

    async def turns_after(self, thread: Thread, turn_id: int, limit: int | None = None) -> list[Turn]:
        entries = await self._store.read(thread.log, after=turn_id + 1, limit=limit)
        return [Turn.from_json(value, seq - 1) for seq, value in entries]

    async def append(self, thread: Thread, turns: Sequence[Turn]) -> list[Turn]:
        """Store the turns in one write, restart the thread's clock, and return them with their ids."""
        async with thread.writing:
            values = [turn.to_json() for turn in turns]
            if not thread.stored:
                values.insert(0, {n: getattr(thread, n) for n in ("created_by", "created_at", "purpose", "metadata")})
            last = await self._store.append(thread.log, values, ttl=self.ttl, create=not thread.stored)
            if not last:
                raise self._unknown(thread.id)
            thread.stored = True
        numbered = [replace(turn, id=position) for position, turn in enumerate(turns, last - len(turns))]
        thread.turns += numbered
        return numbered

    async def drop_if_empty(self, thread: Thread) -> None:
        """Erase a thread that was stored for its id's sake, unless someone has added a turn to it."""
        async with thread.writing:
            if thread.stored and not thread.turns and await self._store.length(thread.log) == 1:
                await self._store.drop(thread.log)
                thread.stored = False

    def remaining(self, thread: Thread) -> int | None:
        """How many more turns fit; None for a session, which has no cap."""
        return None if thread.is_session else max(0, self._turn_cap - len(thread.turns))

    def require_room(self, thread: Thread) -> None:
        """Raise InputError if the thread has reached its cap of turns."""
        if self.remaining(thread) == 0:
            raise InputError(
                f"Thread {thread.id} has reached {self._turn_cap} turns. Start a new one by leaving out"
                " continuation_id, or raise MAX_CONVERSATION_TURNS."
            )

    async def listing(self, caller: Caller, limit: int | None = None) -> list[ListedThread]:
        """The caller's own threads, most recently used first."""
        logs = sorted(await self._store.logs(LOG_PREFIX), key=lambda log: log.updated_at, reverse=True)
        found: list[ListedThread] = []
        for start in range(0, len(logs), 100):
            batch = await asyncio.gather(*map(self._listed, logs[start : start + 100]))
            found += [listed for listed in batch if listed and caller.owns(listed.thread.created_by)]
            if limit is not None and len(found) >= limit:
                break
        return found[:limit]

    async def _listed(self, log: LogInfo) -> ListedThread | None:
        header = await self._store.read(log.name, limit=1)
        if not header:
            return None
        thread = Thread(log.name.removeprefix(LOG_PREFIX), **header[0].value, stored=True)
        return ListedThread(thread, log.length - 1, log.updated_at)

    async def starting_with(self, start: str) -> list[str]:
        """The whole ids that begin like this. Never use it for a remote caller: an id grants access."""
        logs = await self._store.logs(LOG_PREFIX + start) if len(start) >= _SHORTEST_ID and start.isascii() else []
        return [log.name.removeprefix(LOG_PREFIX) for log in logs]

    def _unknown(self, thread_id: str, meant: Sequence[str] = ()) -> NotFoundError:
        cause = (
            f"the id is mistyped, it was deleted, or it expired after {self.ttl / 3600:g} idle hours. Find it with"
            " list_sessions or `confer threads`, or leave out the id to start afresh."
        )
        if len(meant) == 1:
            cause = f"give the whole id, which is probably {meant[0]}."
        return NotFoundError(f"There is no thread or session {thread_id[:80]!r}: {cause}", code="SESSION_NOT_FOUND")
