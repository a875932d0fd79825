"""Who sees what: over stdio, and with tokens on a team server."""

import json
import re
from contextlib import AsyncExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.team import team_server

TYPES = {"ada": "claude", "bob": "claude", "cy": "gemini", "root": "admin"}
posts = st.tuples(st.sampled_from(list(TYPES)), st.sampled_from(["public", "private", "agent_only"]))


@pytest.fixture
async def agents(environment):
    async with team_server(environment) as team, AsyncExitStack() as stack:
        tokens = {
            name: await team.token(name, ["admin"] if name == "root" else ["read", "write"], kind, rate=100_000)
            for name, kind in TYPES.items()
        }
        tokens["guest"] = await team.token("guest", ["read"])
        yield {name: await stack.enter_async_context(team.connect(token)) for name, token in tokens.items()}


def may_read(reader, sender, visibility):
    readers = {"public": TYPES, "private": [sender], "agent_only": [n for n in TYPES if TYPES[n] == TYPES[sender]]}
    return reader == "root" or reader in readers.get(visibility, ())


def marks(seen):
    return {int(number) for number in re.findall(r"mark(\d+)", json.dumps(seen))}


@settings(max_examples=5)
@given(written=st.lists(posts | st.just(("root", "admin_only")), min_size=5, max_size=7))
async def test_every_route_shows_exactly_what_the_reader_may_see(agents, endpoint, written):
    session = {"session_id": (await agents["ada"]("create_session", purpose="Mixed"))["session_id"]}
    for number, (sender, visibility) in enumerate(written):
        mark = f"mark{number}"
        await agents[sender]("add_message", **session, content=mark, visibility=visibility, metadata={"m": mark})

    for name in TYPES:
        reader, allowed = agents[name], {n for n, post in enumerate(written) if may_read(name, *post)}
        whole, found = await reader("get_session", **session), await reader("search_context", **session, query="mark")
        resource = (await reader.client.read_resource(f"session://{session['session_id']}")).contents[0].text
        read, recap = await reader("get_messages", **session), await reader("get_session", **session, recap=True)
        assert list(map(marks, (whole, found, resource, read, recap))) == [allowed] * 5
        assert [whole["message_count"], found["message_count"], read["total_count"]] == [len(allowed)] * 3
        assert whole["session"]["participants"] == sorted({written[n][0] for n in allowed})
        filtered = await reader("get_messages", **session, visibility_filter="admin_only")
        assert marks(filtered) == {n for n in allowed if written[n][1] == "admin_only"}
    await agents["root"]("chat", prompt="Sum up", continuation_id=session["session_id"])
    assert marks(endpoint.last.text) == {n for n, (_, visibility) in enumerate(written) if visibility == "public"}


async def test_a_hidden_message_shows_in_no_parent_time_or_order(confer, session_id, say):
    await say("open")
    await confer("create_session", purpose="Later")
    before = await confer("list_sessions", agent="bob")
    hidden = await say("hidden", visibility="private")
    assert await confer("list_sessions", agent="bob") == before

    reply = await say("a public reply", parent_message_id=hidden)
    parents = [
        (await confer("get_messages", session_id=session_id, after=reply - 1, agent=agent))["messages"][0]
        for agent in (None, "bob")
    ]
    refused = await confer.error(
        "add_message", session_id=session_id, content="?", parent_message_id=hidden, agent="bob"
    )
    assert [message["parent_message_id"] for message in parents] == [hidden, None]
    assert refused["code"] == "MESSAGE_NOT_FOUND"


async def test_a_remote_caller_finds_only_its_own_threads_and_sessions_it_was_given(agents):
    ada, bob = agents["ada"], agents["bob"]
    thread = (await ada("chat", prompt="quince thread"))["continuation_id"]
    session = (await ada("create_session", purpose="Shared"))["session_id"]
    await ada("add_message", session_id=session, content="quince session")

    async def findable(agent):
        listed = {each["session_id"] for each in (await agent("list_sessions"))["sessions"]}
        found = (await agent("search_context", query="quince"))["results"]
        assert listed == {result["message"]["session_id"] for result in found}
        return listed

    assert await findable(ada) == await findable(agents["root"]) == {thread, session}
    assert (await findable(bob), (await bob.client.list_resources()).resources[:-1]) == (set(), [])
    for tool, arguments in (
        ("get_session", {}),
        ("add_message", {"content": "Hi"}),
        ("search_context", {"query": "q"}),
    ):
        assert (await bob.error(tool, session_id=thread, **arguments))["code"] == "SESSION_NOT_FOUND"
    await bob("add_message", session_id=session, content="Hello")
    await agents["guest"]("get_messages", session_id=session)
    assert await findable(bob) == await findable(agents["guest"]) == {session}
    assert await findable(agents["cy"]) == set()


async def test_refusals_and_writes_reach_the_audit_command(agents, command):
    session = (await agents["ada"]("create_session", purpose="Audited"))["session_id"]
    await agents["ada"]("add_message", session_id=session, content="confidential words", agent="ada")
    await agents["ada"]("set_memory", key="plan", value="confidential value")
    refusals = [
        await agents["bob"].error("get_memory", key="plan", agent="ada"),
        await agents["bob"].error("add_message", session_id=session, content="x", visibility="admin_only"),
        await agents["guest"].error("add_message", session_id=session, content="x"),
    ]

    table = await command("audit", "--session", session)
    refused = await command("audit", "--event", "refused", "--agent", "bob", "--limit", "1", "--json")

    assert [(refusal["success"], refusal["code"]) for refusal in refusals] == [(False, "PERMISSION_DENIED")] * 3
    rows = [line.split()[1:3] for line in table.out.splitlines()[1:] if line.split()[1] != "call"]
    assert rows == [["session_created", "ada"], ["message_added", "ada"], ["refused", "bob"]]
    assert "confidential" not in table.out
    assert [entry["metadata"]["tool"] for entry in refused.json["entries"]] == ["add_message"]
