"""Tasks that wait for a log to grow."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any


class Waiters:
    """The tasks that wait on one store's logs.

    `watch` notices other processes' writes. It is started for the first waiter, and may end when none is left.
    """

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
        for name in self.logs if log is None else [log]:
            for event in self._events.get(name, ()):
                event.set()

    async def wait(self, log: str, length: Callable[[str], Awaitable[int]], after: int, timeout: float) -> int:
        """The log's length, as soon as it exceeds `after` or when the time is up."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout
        event = asyncio.Event()
        self._events.setdefault(log, set()).add(event)
        try:
            while True:
                current = await length(log)
                if current > after or loop.time() >= deadline:
                    return current
                if self._watch and (self._watching is None or self._watching.done()):
                    self._watching = asyncio.create_task(self._watch())
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        await event.wait()
                event.clear()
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
