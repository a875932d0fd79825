"""Resources and subscriptions, in both protocol eras."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from mcp import MCPError
from mcp_types import ResourceUpdatedNotification

from tests.sessions.seeding import other_process
from tests.support.clients import in_process, over_pipes
from tests.support.programs import free_port, redis_server

pytestmark = pytest.mark.filterwarnings("ignore:resources/.*subscribe is removed")
eras = pytest.mark.parametrize("mode", ["legacy", "auto"])


@asynccontextmanager
async def subscribed(start, environment, mode, *uris):
    """Yields bob's client, and a function that waits for the next URI that he is told about."""
    told = asyncio.Queue()

    async def note(message):
        if isinstance(message, ResourceUpdatedNotification):
            told.put_nowait(message.params.uri)

    async with start(environment, "bob", mode=mode, message_handler=note if mode == "legacy" else None) as bob:
        if mode == "legacy":
            for uri in uris:
                await bob.client.subscribe_resource(uri)
            yield bob, lambda: asyncio.wait_for(told.get(), 30)
        else:
            async with bob.client.listen(resource_subscriptions=uris) as events:

                async def next_uri():
                    return (await asyncio.wait_for(anext(events), 30)).uri

                yield bob, next_uri


async def read(confer, uri):
    return json.loads((await confer.client.read_resource(uri)).contents[0].text)


async def test_what_is_listed_can_be_read(connect, session_id, say):
    await say("first")
    await say("hidden", visibility="private")
    await say("last")
    async with connect("Bob Smith/2") as bob:
        await bob("set_memory", key="plan", value=[1])
        await bob("chat", prompt="A thread, which is no session")
        templates = (await bob.client.list_resource_templates()).resource_templates
        listed = (await bob.client.list_resources()).resources
        session, memory = [await read(bob, resource.uri) for resource in listed]
        latest = await read(bob, f"session://{session_id}/messages/1")

    assert {"session://{id}", "agent://{id}/memory"} < {template.uri_template for template in templates}
    assert [message["content"] for message in session["messages"]] == ["last", "first"]
    assert session["statistics"] == {"message_count": 2, "participants": ["test-agent"]}
    assert latest["messages"] == session["messages"][:1]
    assert [(entry["key"], entry["value"]) for entry in memory["entries"]] == [("plan", [1])]


@eras
@pytest.mark.parametrize("uri", ["session://session_00", "agent://someone-else/memory", "file:///notes.txt"])
async def test_what_is_not_yours_is_not_found(environment, mode, uri):
    async with in_process(environment, mode=mode) as confer:
        with pytest.raises(MCPError) as reading:
            await confer.client.read_resource(uri)
        with pytest.raises(MCPError) as subscribing:
            if mode == "legacy":
                await confer.client.subscribe_resource(uri)
            async with confer.client.listen(resource_subscriptions=[uri]):
                pass

    for raised in (reading, subscribing):
        assert (raised.value.code, raised.value.data) == (-32002 if mode == "legacy" else -32602, {"uri": uri})


async def test_a_toolset_that_is_off_has_no_resources(connect, session_id):
    async with connect(CONFER_TOOLSETS="consult") as confer:
        assert (await confer.client.list_resources()).resources == []
        assert (await confer.client.list_resource_templates()).resource_templates == []
        with pytest.raises(MCPError, match="no such resource"):
            await read(confer, f"session://{session_id}")


@eras
async def test_another_process_is_told_only_of_what_it_can_read(environment, mode, confer, session_id, say):
    session, memory = f"session://{session_id}", "agent://bob/memory"
    async with subscribed(over_pipes, environment, mode, session, memory) as (bob, told):
        await say("hidden", visibility="private")
        await confer("set_memory", key="mine", value=1)
        await bob("get_messages", session_id=session_id, wait_seconds=0.1)  # time for a wrong notification
        await confer("set_memory", key="bobs", value=1, agent="bob")
        assert await told() == memory
        await say("news")
        assert await told() == session
        await confer("delete_memory", key="bobs", agent="bob")
        assert await told() == memory


async def test_unsubscribing_ends_the_notifications(environment, session_id, say):
    session, memory = f"session://{session_id}", "agent://bob/memory"
    async with subscribed(in_process, environment, "legacy", session, session, memory) as (bob, told):
        await bob.client.unsubscribe_resource(session)
        await say("unheard")
        await bob("get_messages", session_id=session_id, after=1, wait_seconds=0.1)
        await bob("set_memory", key="key", value=1)
        assert await told() == memory


async def test_a_subscriber_hears_that_its_session_was_deleted(environment, session_id):
    uri = f"session://{session_id}"
    async with subscribed(in_process, environment, "auto", uri) as (_, told), other_process(environment) as services:
        await services.store.drop(f"thread/{session_id}")
        assert await told() == uri


async def test_subscriptions_are_limited_and_a_closed_stream_frees_its_share(confer, session_id):
    uris = [f"session://{session_id}/messages/{number}" for number in range(101)]
    with pytest.raises(MCPError, match="100 subscriptions"):
        async with confer.client.listen(resource_subscriptions=uris):
            pass
    for _ in range(3):
        async with confer.client.listen(resource_subscriptions=uris[:40]):
            await confer("version")


async def test_subscriptions_outlive_a_restart_of_redis(environment, connect, tmp_path):
    port, durable = free_port(), ("--appendonly", "yes", "--appendfsync", "always")
    environment["CONFER_STORE"] = f"redis://127.0.0.1:{port}"
    async with connect() as confer, AsyncExitStack() as stack:
        with redis_server(tmp_path, *durable, port=port):
            session_id = (await confer("create_session", purpose="Outage"))["session_id"]
            uris = f"session://{session_id}", "agent://bob/memory"
            bob, told = await stack.enter_async_context(subscribed(in_process, environment, "auto", *uris))
        for attempt in (bob.client.list_resources(), bob.client.read_resource(uris[0])):
            with pytest.raises(MCPError, match="Redis at"):
                await attempt
        with redis_server(tmp_path, *durable, port=port):
            while (await confer.attempt("list_sessions"))[1]:  # until it has loaded its data
                await asyncio.sleep(0.02)
            await confer("add_message", session_id=session_id, content="Back")
            await confer("set_memory", key="key", value=1, agent="bob")
            assert {await told(), await told()} == set(uris)
