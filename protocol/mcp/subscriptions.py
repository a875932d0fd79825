"""Watching the store for one subscriber. Any process's write is seen, so replicas need share nothing else."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Final

from mcp import MCPError
from mcp_types import INVALID_REQUEST

from conversation.caller import Caller
from foundation.errors import NotFoundError
from sessions.sessions import RECHECK_SECONDS
from storage.base import StoreError
from tools.services import Services

PER_CALLER: Final = 100
_OUTAGE_PAUSE = 0.5


async def session_changes(services: Services, caller: Caller, session_id: str) -> AsyncIterator[None]:
    """Yields for messages that the caller can read, and a last time when the session goes."""
    sessions = services.sessions

    async def changes(seen: int) -> AsyncIterator[None]:
        while True:
            try:
                latest = (await sessions.wait(session_id, caller, seen, 3600)).last_id
            except StoreError:
                await asyncio.sleep(_OUTAGE_PAUSE)
                continue
            except NotFoundError:
                yield
                return
            if latest > seen:
                seen = latest
                yield

    return changes((await sessions.read(session_id, caller)).last_id)


async def memory_changes(services: Services, caller: Caller) -> AsyncIterator[None]:
    """Yields whenever the caller's notes change."""
    notes = services.notes

    async def changes(seen: int) -> AsyncIterator[None]:
        while True:
            try:
                latest = await notes.revision(caller, after=seen, seconds=RECHECK_SECONDS)
            except StoreError:
                await asyncio.sleep(_OUTAGE_PAUSE)
                continue
            if latest != seen:
                seen = latest
                yield

    return changes(await notes.revision(caller))


class Subscriptions:
    """The subscriptions that this process runs, which are bounded for each caller and end before the store closes."""

    def __init__(self, services: Services) -> None:
        self._running: dict[asyncio.Task[None], str] = {}
        services.closing.push_async_callback(self._end_all)

    def require_room(self, caller: Caller, wanted: int) -> None:
        """Raise MCPError if so many more would take the caller over the limit."""
        if list(self._running.values()).count(caller.name) + wanted > PER_CALLER:
            raise MCPError(INVALID_REQUEST, f"One agent may have {PER_CALLER} subscriptions. End some first.")

    def start(
        self, caller: Caller, changes: AsyncIterator[None], notify: Callable[[], Awaitable[None]]
    ) -> asyncio.Task[None]:
        """Call `notify` at each change, until the returned task is cancelled."""

        async def relay() -> None:
            async for _ in changes:
                await notify()

        self.require_room(caller, 1)
        task = asyncio.create_task(relay())
        self._running[task] = caller.name
        task.add_done_callback(self._running.pop)
        return task

    async def _end_all(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
