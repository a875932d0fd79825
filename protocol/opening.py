"""Putting a process together: its services, its dispatcher, and the dialect that all of its fronts accept."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from conf.settings import Settings
from protocol.zen.dialect import ZenDialect
from runtime.dispatcher import Dispatcher
from runtime.plugins import load_plugins
from storage.base import Store, StoreError
from tools.services import Services

_SWEEP_SECONDS = 3600


@asynccontextmanager
async def open_dispatcher(settings: Settings, store: Store | None = None) -> AsyncIterator[Dispatcher]:
    """Start the services, and give the dispatcher that runs calls on them. `store` replaces the configured one."""
    services = Services(settings, load_plugins(settings), store)
    sweeper = asyncio.create_task(_sweep(services))
    try:
        yield Dispatcher(services, ZenDialect(services))
    finally:
        sweeper.cancel()
        await services.aclose()


async def _sweep(services: Services) -> None:
    """Erase what has expired and index what is new: soon after the start, then at least as often as threads expire."""
    await asyncio.sleep(0.5)
    while True:
        with suppress(StoreError):
            await services.store.sweep()
            await services.sessions.index.catch_up()
        await asyncio.sleep(max(1, min(_SWEEP_SECONDS, services.threads.ttl)))
