"""The real server process over real pipes, in both protocol eras."""

import asyncio
import json
import signal

import pytest

from tests.support.clients import SERVER, over_pipes
from tests.support.endpoint import Say


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_progress_flows_and_cancelling_closes_the_upstream_request(environment, endpoint, mode):
    endpoint.say(Say(gate=asyncio.Event()))
    notes = asyncio.Queue()

    async def on_progress(seconds, _, message):
        notes.put_nowait((seconds, message))

    async with over_pipes(environment, mode=mode) as confer:
        assert confer.client.protocol_version == ("2025-11-25" if mode == "legacy" else "2026-07-28")
        call = asyncio.create_task(confer.client.call_tool("chat", {"prompt": "?"}, progress_callback=on_progress))
        await endpoint.arrivals(1)
        (first, _), (second, message) = await notes.get(), await notes.get()
        call.cancel()
        await asyncio.wait_for(endpoint.last.abandoned.wait(), 20)

        assert first < second
        assert "alpha" in message
        assert (await confer("chat", prompt="Still there?"))["content"] == "A scripted answer."


async def test_a_lone_surrogate_from_a_model_does_not_kill_the_server(spawn, endpoint):
    endpoint.say("Broken \ud83d text")
    async with spawn() as confer:
        first = await confer("chat", prompt="?")
        await confer("chat", prompt="Go on", continuation_id=first["continuation_id"])

    assert first["content"] == "Broken \ufffd text"


async def test_the_working_directorys_env_file_is_never_read(environment, endpoint, repo):
    repo.write(".env", "DEFAULT_MODEL=beta\n")
    del environment["DEFAULT_MODEL"]
    async with over_pipes(environment, cwd=repo.path) as confer:
        assert (await confer("version"))["metadata"]["default_model"] == "auto"


@pytest.mark.parametrize("ending", ["eof", "sigterm"])
async def test_stdout_holds_only_protocol_and_a_vanishing_client_ends_the_work(environment, endpoint, ending):
    endpoint.say(Say(gate=asyncio.Event()))
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*SERVER, env=environment, stdin=pipe, stdout=pipe)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}
    for message in (
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "chat", "arguments": {"prompt": "?"}}},
    ):
        process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\nnot json\n")
    await endpoint.arrivals(1)

    process.stdin.close() if ending == "eof" else process.send_signal(signal.SIGTERM)

    output = await asyncio.wait_for(process.stdout.read(), 30)
    assert await process.wait() == 0
    assert {json.loads(line)["jsonrpc"] for line in output.splitlines()} == {"2.0"}
    await asyncio.wait_for(endpoint.last.abandoned.wait(), 10)


async def test_megabytes_pass_in_both_directions(spawn, endpoint):
    endpoint.say("é" * 2_000_000)
    async with spawn() as confer:
        reply = await confer("chat", prompt="?", inline_files={"a.txt": "word\n", "big.txt": "語\n" * 1_000_000})

    assert (reply["content"], reply["files"]["sent"]) == ("é" * 2_000_000, 1)


async def test_the_server_also_speaks_when_stderr_shares_its_pipe(environment):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *SERVER, env=environment, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.STDOUT
    )
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}
    process.stdin.write(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}).encode() + b"\n"
    )

    assert json.loads(await process.stdout.readline())["result"]["serverInfo"]["name"] == "confer"
    process.stdin.close()
    assert await process.wait() == 0
