"""A client whose connection drops in the middle of a call, with no word of cancelling."""

import asyncio
import json
from contextlib import closing

import httpx2
import pytest

from tests.support.endpoint import Say

MODERN = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}


async def post_and_vanish(team, endpoint, token, path, message, headers=None):
    """Hangs up once the model has been asked, and returns when the server has closed its side too."""
    reader, writer = await asyncio.open_connection("127.0.0.1", httpx2.URL(team.url).port)
    body = json.dumps(message)
    fields = {"host": "localhost", "authorization": f"Bearer {token}", "content-length": len(body)}
    fields |= {"content-type": "application/json", "accept": "application/json, text/event-stream"} | (headers or {})
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    with closing(writer):
        writer.write(f"POST {path} HTTP/1.1\r\n{head}\r\n{body}".encode())
        await endpoint.arrivals(1)
        writer.write_eof()
        await asyncio.wait_for(reader.read(), 30)


@pytest.mark.parametrize("version", [MODERN, "2025-06-18"])
async def test_a_dropped_mcp_call_stops_its_request_to_the_model(team, endpoint, version):
    endpoint.say(Say(gate=asyncio.Event()))
    params = {"name": "chat", "arguments": {"prompt": "?"}} | ({"_meta": META} if version == MODERN else {})
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {"mcp-protocol-version": version, "mcp-method": "tools/call", "mcp-name": "chat"}

    await post_and_vanish(team, endpoint, await team.token(), "/mcp", message, headers)

    await asyncio.wait_for(endpoint.last.abandoned.wait(), 30)


async def test_a_dropped_post_run_finishes_as_a_job(serve, endpoint):
    endpoint.say(Say(json.dumps({"summary": "All is well.", "findings": []}), gate=(gate := asyncio.Event())))
    options = {"inline_files": [{"path": "a.txt", "content": "b"}]}
    message = {"task_type": "code_review", "user_input": "Look", "options": options}
    async with serve(CONFER_TOOLSETS="all", CONFER_REMOTE_EXECUTION="true", CONFER_ALLOW_UNSANDBOXED="true") as team:
        token = await team.token()
        await post_and_vanish(team, endpoint, token, "/run", message)
        async with team.connect(token) as confer:
            (job,) = (await confer("job"))["jobs"]
            gate.set()
            reply = await confer("job", job_id=job["job_id"])

    assert (job["status"], reply["content"], len(endpoint.requests)) == ("running", "All is well.", 1)
