"""Opening a dispatcher for one command, as the user who typed it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from conf.settings import Settings, load_settings
from conversation.caller import Caller
from foundation.logs import start_logging
from protocol.opening import open_dispatcher
from runtime.dispatcher import Dispatcher

T = TypeVar("T")


def operator(settings: Settings) -> Caller:
    """The caller for a command. Whoever runs one can open the store itself, and so is its administrator."""
    return Caller(settings.agent or "cli", settings.agent_type or "human", frozenset({"read", "write", "admin"}))


def with_dispatcher(
    work: Callable[[Dispatcher, Caller], Awaitable[T]], toolset: str | None = None, *, runs_code: bool = False
) -> T:
    """Run one command's work. `toolset` is switched on for it, since typing the command is asking for it.

    So is `quality`, if the user asked for code to be run.
    """
    return asyncio.run(dispatch(load_settings(), work, toolset, runs_code=runs_code))


async def dispatch(
    settings: Settings,
    work: Callable[[Dispatcher, Caller], Awaitable[T]],
    toolset: str | None,
    *,
    runs_code: bool = False,
) -> T:
    """Like `with_dispatcher`, for a command that already has its settings and an event loop."""
    if toolset:
        toolsets = (*settings.toolsets, toolset, *(["quality"] if runs_code else []))
        settings = settings.model_copy(update={"toolsets": toolsets, "disabled_tools": ()})
    start_logging(settings.folders.logs, settings.log_level, settings.secrets)
    async with open_dispatcher(settings) as dispatcher:
        await dispatcher.services.rescue.adopt_orphans()
        return await work(dispatcher, operator(settings))
