"""One replica: its routes, its socket, and a stop that loses nothing."""

import asyncio
import signal
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, Router
from starlette.types import ASGIApp

from conf.settings import Settings
from foundation.errors import ConfigError
from foundation.text import counted
from protocol.http.auth import AuthMiddleware
from protocol.http.bodies import json_response
from protocol.http.endpoint import McpEndpoint
from protocol.http.legacy import SESSION_HEADER
from protocol.http.limits import TokenLimits, audited
from protocol.http.metrics import Metrics
from protocol.http.tracing import Tracing, exporting_tracer, join_trace
from protocol.opening import open_dispatcher
from runtime.dispatcher import Dispatcher
from runtime.jobs import JobRunner
from runtime.signals import stop_signals

_KEEP_ALIVE_SECONDS = 75  # longer than the usual load balancer's 60, so that it is the one to close
_LAST_WRITES_SECONDS = 3


class Replica:
    """One process of the team server: its dispatcher with the guards around each call, and its endpoints."""

    def __init__(self, dispatcher: Dispatcher, host: str, port: int) -> None:
        self.dispatcher = dispatcher
        self.runner = JobRunner(dispatcher)
        self.auth = AuthMiddleware(dispatcher.services, host)
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        self.stopping = asyncio.Event()
        self.mcp = McpEndpoint(dispatcher, self.runner, self.auth, self.stopping)
        self._metrics = Metrics(dispatcher.tools)
        if tracer := exporting_tracer(dispatcher.services):
            dispatcher.guards.append(Tracing(tracer, dispatcher.tools).guard)
            self.mcp.server.middleware.append(join_trace)
        dispatcher.guards += [
            self._metrics.guard,
            partial(audited, dispatcher.services.audit),
            TokenLimits(dispatcher.services.store).guard,
        ]

    def app(self, more: Sequence[BaseRoute]) -> ASGIApp:
        """The ASGI app, with `more` routes beside its own."""
        own = [Route("/health", self._health), Route("/ready", self._ready), Route("/metrics", self._serve_metrics)]
        app = self.auth.wrap(Router([Route("/mcp", self.mcp), Route("/mcp/", self.mcp), *own, *more]))
        if self.auth.origins:
            return CORSMiddleware(app, self.auth.origins, ["*"], ["*"], expose_headers=[SESSION_HEADER, "retry-after"])
        return app

    async def _health(self, _: Request) -> Response:
        return json_response({"status": "ok"})

    async def _ready(self, request: Request) -> Response:
        await self.auth.authenticate(request)  # which reads the store
        return json_response({"status": "ready"})

    async def _serve_metrics(self, request: Request) -> Response:
        await self.auth.authenticate(request)
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)


ExtraRoutes = Callable[[Replica], Sequence[BaseRoute]]


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to `serve_http`. Uvicorn would end running calls at once, and then kill the process."""
        yield


@asynccontextmanager
async def running_replica(
    settings: Settings, host: str, port: int, extra_routes: ExtraRoutes
) -> AsyncIterator[Replica]:
    """Serve until the block ends, then drain. Port 0 takes any free one."""
    with _listen(host, port) as listener:
        async with open_dispatcher(settings) as dispatcher:
            replica = Replica(dispatcher, host, listener.getsockname()[1])
            config = uvicorn.Config(
                replica.app(extra_routes(replica)),
                interface="asgi3",
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            )
            server = _Uvicorn(config)
            await dispatcher.services.models.warm()
            async with replica.mcp.manager.run():
                serving = asyncio.create_task(server.serve([listener]))
                try:
                    yield replica
                finally:
                    await _drain(replica, server, serving, settings.drain_seconds)


async def _drain(replica: Replica, server: uvicorn.Server, serving: asyncio.Task[None], seconds: float) -> None:
    """Close the port, and let requests and then jobs finish. What time or a cancellation cuts short is told so."""
    deadline = time.monotonic() + seconds
    server.should_exit = True
    replica.stopping.set()
    try:
        await asyncio.wait([serving], timeout=seconds)
        await replica.runner.drain(max(0, deadline - time.monotonic()))
    finally:
        await replica.runner.drain(0)
        await asyncio.wait([serving], timeout=_LAST_WRITES_SECONDS)
        serving.cancel()


async def serve_http(
    settings: Settings,
    host: str,
    port: int,
    extra_routes: ExtraRoutes,
    ready: Callable[[Replica], None],
    tell: Callable[[str], None],
) -> None:
    """Serve until a signal asks it to stop, and `tell` the user what it then waits for. A second signal ends that."""
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()

    async def serve() -> None:
        async with running_replica(settings, host, port, extra_routes) as replica:
            ready(replica)
            await stop.wait()
            if replica.runner.running and settings.drain_seconds:
                with suppress(OSError):  # the terminal has closed, and the calls should finish all the same
                    tell(
                        f"Stopping. Waiting up to {settings.drain_seconds:g} s for"
                        f" {counted(replica.runner.running, 'call')} to finish; press Ctrl-C again to cancel."
                    )

    serving = asyncio.create_task(serve())
    for number in (signal.SIGINT, *stop_signals()):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(serving.cancel if stop.is_set() else stop.set))
    with suppress(asyncio.CancelledError):
        await serving


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise ConfigError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port or --host.") from None
    # Connections inherit this. Without it a reply's body waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
