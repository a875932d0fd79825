"""Threads for blocking work, so that it does not hold up the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 8


class Workers:
    """A pool of threads. Call it with a blocking function and its arguments, and await the result."""

    def __init__(self) -> None:
        # Apart from anyio's pool, which the transports need.
        self._pool = ThreadPoolExecutor(_THREADS, "confer-work")

    async def __call__(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._pool, partial(work, *args, **kwargs))

    def close(self) -> None:
        """Drop the work that has not started, and do not wait for the rest."""
        self._pool.shutdown(wait=False, cancel_futures=True)
