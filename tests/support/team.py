"""A team server on loopback, in this process or its own, and clients that hold tokens."""

import asyncio
import re
import ssl
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import Implementation

from conf.settings import load_settings
from console.site import console_routes
from conversation.caller import Caller
from protocol.http.server import running_replica
from protocol.http.tokens import Token, Tokens
from tests.support.clients import SERVER, Session
from tools.services import Services


@dataclass
class Team:
    url: str
    services: Services  # on the server's store
    process: asyncio.subprocess.Process | None = None
    greeting: str = ""  # the process's first line

    async def token(self, name="ada", permissions=("read", "write"), agent_type="generic", seconds=3600, **limits):
        token = Token(name, agent_type, list(permissions), int(time.time() + seconds), **limits)
        return await Tokens(self.services).issue(token, Caller("operator"))

    def http(self, token=None, **options):
        """`async with team.http(token) as http`: plain requests."""
        headers = {"authorization": f"Bearer {token}"} if token else {}
        options |= {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}  # loading certificates is most of a test's CPU
        return httpx2.AsyncClient(base_url=self.url, headers=headers, timeout=60, trust_env=False, **options)

    @asynccontextmanager
    async def connect(self, token=None, client_name="test-agent", hooks=None, **options):
        """The official MCP client; `mode="legacy"` for the older protocol."""
        info = Implementation(name=client_name, version="1")
        async with (
            self.http(token or await self.token(), event_hooks=hooks) as http,
            Client(streamable_http_client(f"{self.url}/mcp", http_client=http), client_info=info, **options) as client,
        ):
            yield Session(client)


@asynccontextmanager
async def team_server(environment):
    async with running_replica(load_settings(environment), "127.0.0.1", 0, console_routes) as replica:
        yield Team(replica.url, replica.dispatcher.services)


@asynccontextmanager
async def team_process(environment, *arguments, command=SERVER):
    """`confer serve --http`, or the command in `arguments`, on a free port."""
    arguments = arguments or ("serve", "--http")
    process = await asyncio.create_subprocess_exec(
        *command,
        *arguments,
        "--port",
        "0",
        env=environment,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    services = Services(load_settings(environment))
    try:
        line = (await process.stderr.readline()).decode()
        address = re.search(r"http://[\d.]+:\d+", line)
        assert address, line + (await process.stderr.read()).decode()
        yield Team(address[0], services, process, line)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        await services.aclose()


@asynccontextmanager
async def token_proxy(team, token):
    """Yields the `/mcp` URL of a proxy that adds the token and changes nothing else, for checkers that send none."""

    async def add_token(source, target):
        while True:
            head = await source.readuntil(b"\r\n\r\n")
            target.write(head[:-2] + f"authorization: Bearer {token}\r\n\r\n".encode())
            if length := re.search(rb"(?im)^content-length: *(\d+)", head):
                target.write(await source.readexactly(int(length[1])))
            elif re.search(rb"(?im)^transfer-encoding: *chunked", head):
                size = None
                while size != 0:
                    line = await source.readline()
                    size = int(line, 16)
                    target.write(line + await source.readexactly(size + 2))

    async def relay(source, target):
        while data := await source.read(65536):
            target.write(data)

    async def serve(client_reader, client_writer):
        reader, writer = await asyncio.open_connection("127.0.0.1", httpx2.URL(team.url).port)
        pumps = [
            asyncio.create_task(add_token(client_reader, writer)),
            asyncio.create_task(relay(reader, client_writer)),
        ]
        with suppress(asyncio.CancelledError):
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        for each in (writer, client_writer):
            each.close()
        await asyncio.gather(*pumps, return_exceptions=True)

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/mcp"
    finally:
        server.close()
