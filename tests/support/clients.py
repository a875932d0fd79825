"""Confer as its users meet it: through the official MCP client, or as a command."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from mcp import Client, StdioServerParameters
from mcp_types import Implementation

from conf.settings import load_settings
from protocol.mcp.stdio import local_server

ROOT = Path(__file__).resolve().parents[2]
SERVER = [sys.executable, str(ROOT / "server.py")]


class Session:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, /, **arguments):
        """The reply of a call that must succeed."""
        reply, is_error = await self.attempt(tool, **arguments)
        assert not is_error, reply
        return reply

    async def error(self, tool, /, **arguments):
        """The reply of a call that must fail."""
        reply, is_error = await self.attempt(tool, **arguments)
        assert is_error, reply
        return reply

    async def attempt(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        (block,) = result.content
        return json.loads(block.text), result.is_error


def _info(name):
    return Implementation(name=name, version="1")


@asynccontextmanager
async def in_process(environment, client_name="test-agent", **options):
    async with (
        local_server(load_settings(environment)) as server,
        Client(server, client_info=_info(client_name), **options) as client,
    ):
        yield Session(client)


@asynccontextmanager
async def over_pipes(environment, client_name="test-agent", command=SERVER, cwd=None, **options):
    process = StdioServerParameters(command=command[0], args=command[1:], env=environment, cwd=cwd)
    async with Client(process, client_info=_info(client_name), **options) as client:
        yield Session(client)


def server_process():
    """The one server that this test started over pipes."""
    (server,) = [child for child in psutil.Process().children() if child.cmdline()[-1:] == SERVER[-1:]]
    return server


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


async def run_command(environment, *arguments, stdin=None, cwd=None):
    pipe = asyncio.subprocess.PIPE
    source = asyncio.subprocess.DEVNULL if stdin is None else pipe
    process = await asyncio.create_subprocess_exec(
        *SERVER, *map(str, arguments), env=environment, cwd=cwd, stdin=source, stdout=pipe, stderr=pipe
    )
    out, err = await process.communicate(stdin.encode() if isinstance(stdin, str) else stdin)
    return Finished(process.returncode, out.decode(), err.decode())
