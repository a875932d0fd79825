"""Tasks that wait for a log to grow."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any


class Waiters:
    """`watch` notices other processes' writes. It is started for the first waiter, and may end when none is left."""

    def __init__(self, watch: Callable[[], Coroutine[Any, Any, None]] | None = None) -> None:
        self._events: dict[str, set[asyncio.Event]] = {}
        self._watch = watch
        self._watching: asyncio.Task[None] | None = None

    def __bool__(self) -> bool:
        return bool(self._events)

    @property
    def logs(self) -> list[str]:
        return list(self._events)

    def wake(self, log: str | None = None) -> None:
        """Have one log's waiters, or all of them, look again."""
        for events in self._events.values() if log is None else [self._events.get(log, set())]:
            for event in events:
                event.set()

    async def wait(self, log: str, length: Callable[[str], Awaitable[int]], after: int, timeout: float) -> int:
        loop = asyncio.get_running_loop()
        deadline, event = loop.time() + timeout, asyncio.Event()
        self._events.setdefault(log, set()).add(event)
        try:
            while (current := await length(log)) <= after and loop.time() < deadline:
                if self._watch and (self._watching is None or self._watching.done()):
                    self._watching = asyncio.create_task(self._watch())
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        await event.wait()
                event.clear()
            return current
        finally:
            self._events[log].discard(event)
            if not self._events[log]:
                del self._events[log]

    async def aclose(self) -> None:
        self._watch = None
        # Python 3.11's wait_for, which the Redis client uses, can swallow a cancellation.
        while self._watching and not self._watching.done():
            self._watching.cancel()
            await asyncio.wait([self._watching], timeout=0.1)
