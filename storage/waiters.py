"""Tasks that wait for a log to grow."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress


class Waiters:
    def __init__(self) -> None:
        self._events: dict[str, set[asyncio.Event]] = {}

    def __bool__(self) -> bool:
        return bool(self._events)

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
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        await event.wait()
                event.clear()
            return current
        finally:
            self._events[log].discard(event)
            if not self._events[log]:
                del self._events[log]
