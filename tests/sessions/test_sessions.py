"""Sessions as agents and consulted models meet them."""

import asyncio
import re

import pytest


def contents(reply):
    return [message["content"] for message in reply["messages"]]


async def test_agents_share_one_record_on_every_store(connect, store_url):
    async with connect("ada", CONFER_STORE=store_url) as confer:
        created = await confer("create_session", purpose="Plan", metadata='{"ticket": 7}')
        session = {"session_id": created["session_id"]}
        first = await confer("add_message", **session, content="Use an LRU?", metadata={"tag": "design"})
        await confer("add_message", **session, content="Yes", agent="bob", parent_message_id=first["message_id"])
        read, whole = await confer("get_messages", **session), await confer("get_session", **session)
        found = await confer("search_context", query="use an lur")

    assert re.fullmatch(r"session_[0-9a-f]{16}", created["session_id"])
    assert (created["success"], created["created_by"]) == (True, "ada")
    assert read["messages"][0] == session | {
        "id": 1,
        "sender": "ada",
        "sender_type": "ada",
        "content": "Use an LRU?",
        "visibility": "public",
        "message_type": "message",
        "metadata": {"tag": "design"},
        "timestamp": first["timestamp"],
        "parent_message_id": None,
    }
    assert (read["messages"][1]["sender"], read["messages"][1]["parent_message_id"]) == ("bob", 1)
    assert (whole["messages"], whole["message_count"]) == (read["messages"][::-1], 2)
    assert (whole["session"]["metadata"], whole["session"]["participants"]) == ({"ticket": 7}, ["ada", "bob"])
    assert [result["message"]["id"] for result in found["results"]] == [1]


async def test_a_model_sees_public_messages_and_its_answer_joins_them(confer, endpoint, session_id, say):
    token = "ghp_" + "a1" * 18
    warned = await confer("add_message", session_id=session_id, content=f"Deploy with {token}")
    await say("my private doubt", visibility="private")
    await say("for my kind", visibility="agent_only", metadata={"note": "metadata stays home"})
    endpoint.say("Rotate it.")

    await confer("chat", prompt="Is that wise?", continuation_id=session_id)

    assert "Deploy with [REDACTED]" in endpoint.last.text
    assert not re.search(f"{token}|private doubt|my kind|stays home", endpoint.last.text)
    assert "models get it redacted" in warned["warnings"][0]
    read = await confer("get_messages", continuation_id=session_id)
    assert contents(read) == [f"Deploy with {token}", "my private doubt", "for my kind", "Is that wise?", "Rotate it."]
    assert [read["messages"][-1][key] for key in ("sender", "message_type", "tool")] == ["alpha", "answer", "chat"]


async def test_an_earlier_thread_is_found_and_recapped_after_a_restart(connect, endpoint, repo):
    file = repo.write("pool.py", "SIZE = 3\n")
    async with connect() as confer:
        endpoint.say("The pool is exhausted. " * 200)
        thread = (await confer("chat", prompt="Why do logins hang?", files=[file]))["continuation_id"]
        for number in range(8):
            await confer("add_message", session_id=thread, content=f"Tried {number} " + "x" * 5000)
        await confer("create_session", purpose="Something else")
    async with connect() as confer:
        listed, latest = await confer("list_sessions", query="login hang"), await confer("list_sessions", limit=1)
        found = await confer("search_context", query="pool exhausted")
        recap = (await confer("get_session", session_id=thread, recap=True))["recap"]

    assert [(each["session_id"], each["message_count"]) for each in listed["sessions"]] == [(thread, 10)]
    assert (latest["sessions"][0]["purpose"], latest["has_more"]) == ("Something else", True)
    assert [found["results"][0]["message"][key] for key in ("session_id", "truncated")] == [thread, True]
    assert [message["id"] for message in recap["messages"]] == [1, 5, 6, 7, 8, 9, 10]
    assert (recap["files"], recap["messages_left_out"]) == ([str(file)], 3)
    assert len(str(recap)) < 4500


async def test_only_sessions_are_free_of_the_turn_cap(connect):
    async with connect(MAX_CONVERSATION_TURNS="2") as confer:
        thread = (await confer("chat", prompt="Hello"))["continuation_id"]
        session = (await confer("create_session", purpose="Long"))["session_id"]
        added = [await confer("add_message", session_id=session, content="More") for _ in range(3)]
        refused = await confer.error("add_message", session_id=thread, content="More")

    assert added[-1]["message_id"] == 3
    assert "MAX_CONVERSATION_TURNS" in refused["error"]


async def test_messages_come_in_pages(confer, session_id, say):
    for number in range(5):
        await say(str(number))

    page = await confer("get_messages", session_id=session_id, limit=2, offset=1)
    rest = await confer("get_messages", session_id=session_id, after=page["last_message_id"])

    assert (contents(page), page["count"], page["total_count"], page["has_more"]) == (["1", "2"], 2, 5, True)
    assert (contents(rest), rest["has_more"]) == (["3", "4"], False)


async def test_a_wait_outlasts_hidden_messages_and_ends_with_a_visible_one(connect, session_id, say):
    async with connect("bob") as bob:
        waiting = asyncio.create_task(bob("get_messages", session_id=session_id, wait_seconds=45))
        await say("not for bob", visibility="private")
        assert (await bob("get_messages", session_id=session_id, wait_seconds=0.1))["count"] == 0
        assert not waiting.done()
        await say("for bob")
        assert contents(await waiting) == ["for bob"]


async def test_a_wait_ends_before_the_client_gives_up(connect, session_id):
    async with connect(CONFER_WAIT_SECONDS="0.05") as confer:
        reply = await confer("get_messages", session_id=session_id, after=7, wait_seconds=9999)
    assert (reply["messages"], reply["last_message_id"]) == ([], 7)
    assert "Call again" in reply["warnings"][0]


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ({"content": "x" * 100_001}, "CONTENT_TOO_LARGE", "100,001 characters"),
        ({"metadata": {"big": "x" * 100_000}}, "CONTENT_TOO_LARGE", "`metadata`"),
        ({"metadata": '{"n": NaN}'}, "INVALID_INPUT", "NaN"),
        ({"content": " \n"}, "INVALID_INPUT", "empty"),
        ({"visibility": "secret"}, "INVALID_INPUT", "visibility"),
        ({"visibility": "admin_only"}, "PERMISSION_DENIED", "admin"),
        ({"parent_message_id": 9}, "MESSAGE_NOT_FOUND", "no message 9"),
        ({"session_id": "session_0000"}, "SESSION_NOT_FOUND", "session_0000"),
        ({"session_id": "../audit"}, "SESSION_NOT_FOUND", "list_sessions"),
        ({"continuation_id": "other"}, "INVALID_INPUT", "another value"),
    ],
)
async def test_a_bad_message_is_explained_and_changes_nothing(confer, session_id, arguments, code, cause):
    reply = await confer.error("add_message", **{"session_id": session_id, "content": "Hello"} | arguments)

    assert (reply["success"], reply["code"]) == (False, code)
    assert cause in reply["error"] and reply["suggestions"]
    assert [each["message_count"] for each in (await confer("list_sessions"))["sessions"]] == [0]


async def test_concurrent_writers_and_readers_agree_on_one_order(connect, session_id):
    async with connect("ada") as ada, connect("bob") as bob:

        async def post(confer, number):
            added = await confer("add_message", session_id=session_id, content=str(number))
            await confer("get_session", session_id=session_id, limit=1)
            return added["message_id"], str(number)

        added = await asyncio.gather(*(post((ada, bob)[number % 2], number) for number in range(60)))
        for confer in (ada, bob):
            read = await confer("get_messages", session_id=session_id, limit=1000)
            assert [(message["id"], message["content"]) for message in read["messages"]] == sorted(added)


async def test_each_member_of_a_panel_takes_part_is_found_and_is_heard_in_the_recap(confer, endpoint):
    session = (await confer("create_session", purpose="Decide"))["session_id"]
    endpoint.say("Merge them.\n\n## Reasons\n\n" + "Because. " * 300, model="alpha")
    endpoint.say("Reject them. " * 300, model="beta")
    await confer("chat", prompt="Which?", models=["alpha", "beta:against"], continuation_id=session)

    reply = await confer("get_session", session_id=session, recap=True)

    assert reply["session"]["participants"] == ["alpha", "beta", "test-agent"]
    gist = reply["recap"]["messages"][-1]["content"]
    assert "Merge them." in gist and "Reject them." in gist and len(gist) < 1300
    for sender in ("beta", "alpha, beta"):
        assert len((await confer("search_context", sender=sender))["results"]) == 1


async def test_tools_that_write_or_run_code_are_not_marked_read_only(connect):
    async with connect(CONFER_TOOLSETS="sessions,memory,quality") as confer:
        hints = {tool.name: tool.annotations for tool in (await confer.client.list_tools()).tools}

    adding = {"create_session", "add_message"}
    others = {"set_memory", "delete_memory", "check", "implement"}
    assert {name for name, hint in hints.items() if not hint.read_only_hint} == adding | others
    assert {name for name, hint in hints.items() if hint.destructive_hint is False} == adding
