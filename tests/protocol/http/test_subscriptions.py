"""Subscriptions over HTTP: written on one replica, heard on another."""

import asyncio
import json

import pytest
from mcp import MCPError

from conversation.caller import Caller
from protocol.http.tokens import Tokens

LEGACY = {"accept": "application/json, text/event-stream", "mcp-session-id": "abc"}


def ask(http, method, uri):
    return http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": {"uri": uri}}, headers=LEGACY)


async def updated(response):
    async for line in response.aiter_lines():
        if line.startswith("data:"):
            yield json.loads(line[5:])["params"]["uri"]


@pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning")
async def test_the_official_legacy_client_hears_of_messages(serve):
    heard = asyncio.Queue()
    async with (
        serve() as one,
        serve() as two,
        one.connect(mode="legacy", message_handler=heard.put) as ada,
        two.connect(await two.token("bob")) as bob,
    ):
        session = (await ada("create_session", purpose="Shared"))["session_id"]
        await ada.client.subscribe_resource(f"session://{session}")
        await bob("add_message", session_id=session, content="News")
        assert (await asyncio.wait_for(heard.get(), 30)).params.uri == f"session://{session}"

        private = (await bob("chat", prompt="Mine"))["continuation_id"]
        with pytest.raises(MCPError, match="no thread or session"):
            await ada.client.subscribe_resource(f"session://{private}")


async def test_a_legacy_stream_follows_subscriptions_made_elsewhere_and_catches_up_after_a_break(serve):
    async with serve() as one, serve() as two, asyncio.timeout(60):
        token = await one.token()
        async with one.connect(token) as confer, one.http(token) as here, two.http(token) as there:
            left, kept = [(await confer("create_session", purpose=name))["session_id"] for name in "ab"]
            async with there.stream("GET", "/mcp", headers=LEGACY) as stream:
                for session in (left, kept):
                    await ask(here, "resources/subscribe", f"session://{session}")
                await ask(here, "resources/unsubscribe", f"session://{left}")
                for session in (left, kept):
                    await confer("add_message", session_id=session, content="News")
                assert await anext(updated(stream)) == f"session://{kept}"

            async with here.stream("GET", "/mcp", headers=LEGACY) as stream:
                assert await anext(updated(stream)) == f"session://{kept}"


async def test_a_modern_stream_hears_another_replica_and_does_not_hold_up_a_stop(serve):
    async with asyncio.timeout(60), serve() as stays, stays.connect() as writer:
        session = (await writer("create_session", purpose="Shared"))["session_id"]
        listening, heard = asyncio.Event(), asyncio.Queue()

        async def listen(team):
            async with (
                team.connect() as confer,
                confer.client.listen(resource_subscriptions=[f"session://{session}"]) as events,
            ):
                listening.set()
                async for event in events:
                    heard.put_nowait(event)

        async with serve(CONFER_DRAIN_SECONDS="600") as leaves:
            listener = asyncio.create_task(listen(leaves))
            await listening.wait()
            await writer("add_message", session_id=session, content="News")
            assert (await heard.get()).uri == f"session://{session}"
        await asyncio.gather(listener, return_exceptions=True)


async def test_a_stream_ends_when_its_token_is_revoked(team):
    async with team.http(await team.token()) as http, http.stream("GET", "/mcp", headers=LEGACY) as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        await Tokens(team.services).revoke("ada", Caller("operator"))
        assert b"data:" not in await asyncio.wait_for(stream.aread(), 60)
