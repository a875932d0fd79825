"""Serving one local client over standard input and output."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from mcp.server import Server
from mcp.server.stdio import stdio_server

from conf.settings import Settings
from conversation.caller import Caller
from protocol.mcp.context import McpContext, client_name
from protocol.mcp.pipes import standard_pipes
from protocol.mcp.server import build_server
from protocol.mcp.subscriptions import Subscriptions
from protocol.opening import open_dispatcher
from runtime.jobs import JobRunner
from runtime.signals import stop_signals


@asynccontextmanager
async def local_server(settings: Settings) -> AsyncIterator[Server[Any]]:
    """A server for a client on this machine, which is trusted to be who it says."""

    def identify(context: McpContext) -> Caller:
        client = client_name(context)
        return Caller(settings.agent or client or "agent", settings.agent_type or client or "generic", client=client)

    async with open_dispatcher(settings) as dispatcher:
        runner = JobRunner(dispatcher)
        try:
            yield build_server(dispatcher, runner, identify, Subscriptions(dispatcher.services))
        finally:
            await runner.drain(0)


async def serve_stdio(settings: Settings) -> None:
    """Serve until the client closes the pipe or a signal asks to stop, then save what is running."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, *stop_signals()):
        with suppress(NotImplementedError):  # Windows
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with local_server(settings) as server:
        serving = asyncio.create_task(_serve(server))
        serving.add_done_callback(lambda _: stop.set())
        await stop.wait()
    if not serving.done():
        os._exit(0)  # everything is saved, and a reader thread, if the SDK has one, cannot be woken
    serving.result()


async def _serve(server: Server[Any]) -> None:
    async with standard_pipes() as pipes, stdio_server(**pipes) as (read, write):
        sys.stdout = sys.stderr  # a stray print would otherwise be flushed onto the wire at exit
        await server.run(read, write, server.create_initialization_options())
