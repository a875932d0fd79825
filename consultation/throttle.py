"""A limit on how many requests go to one model at once, which falls when its provider says that they are too many."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager


class Throttle:
    """Lets requests through up to a limit, which halves at each rate limit and never falls below one."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._running = 0
        self._freed = asyncio.Condition()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[Callable[[], None]]:
        """Wait for a place. Gives the function to call if the request meets a rate limit."""
        async with self._freed:
            await self._freed.wait_for(lambda: self._running < self.limit)
            self._running += 1
        limit_at_start = self.limit

        def back_off() -> None:
            # Requests that were refused together count as one.
            self.limit = min(self.limit, max(1, limit_at_start // 2))

        try:
            yield back_off
        finally:
            self._running -= 1
            async with self._freed:
                self._freed.notify_all()
