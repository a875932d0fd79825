"""An agent's own notes."""

import asyncio

import pytest

from tests.sessions.seeding import other_process


def keys(reply):
    return [entry["key"] for entry in reply["entries"]]


async def test_any_json_value_comes_back_on_every_store(connect, store_url):
    values = ["text", "", '{"looks": "like JSON"}', 0, False, None, [1, [2.5]], {"a": {"b": None}}]
    async with connect(CONFER_STORE=store_url) as confer:
        for value in values:
            await confer("set_memory", key="key", value=value)
            assert repr((await confer("get_memory", key="key"))["value"]) == repr(value)
        await confer("delete_memory", key="key")
        for tool in ("get_memory", "delete_memory"):
            assert (await confer.error(tool, key="key"))["code"] == "MEMORY_NOT_FOUND"


async def test_scopes_and_agents_are_kept_apart(confer, session_id):
    await confer("set_memory", key="a_1", value="global", metadata={"why": "test"})
    await confer("set_memory", key="ab1", value="global")
    scoped = await confer("set_memory", key="a_2", value="scoped", session_id=session_id)
    await confer("set_memory", key="a_3", value="another's", agent="test-agent/")

    assert (scoped["scope"], scoped["session_scoped"]) == ("session", True)
    assert (await confer("get_memory", key="a_1"))["metadata"] == {"why": "test"}
    assert (await confer("get_memory", key="a_2", session_id=session_id))["value"] == "scoped"
    for elsewhere in ({"key": "a_2"}, {"key": "a_1", "session_id": session_id}, {"key": "a_1", "agent": "bob"}):
        assert (await confer.error("get_memory", **elsewhere))["code"] == "MEMORY_NOT_FOUND"
    assert keys(await confer("list_memory")) == ["a_1", "ab1"]
    assert keys(await confer("list_memory", session_id="all", prefix="a_")) == ["a_1", "a_2"]
    page = await confer("list_memory", session_id="all", limit=1, offset=1)
    assert (keys(page), page["has_more"], "value" in page["entries"][0]) == (["a_2"], True, False)


async def test_exactly_one_of_many_claims_wins(connect):
    async with connect() as one, connect() as other:
        claims = [(one, other)[n % 2].attempt("set_memory", key="lock", value=n, overwrite=False) for n in range(20)]
        codes = [reply.get("code") for reply, _ in await asyncio.gather(*claims)]
        assert codes.count("KEY_EXISTS") == 19
        assert (await one("get_memory", key="lock"))["value"] == codes.index(None)


async def test_a_note_expires_and_overwriting_replaces_its_lifetime(confer):
    await confer("set_memory", key="brief", value=1, expires_in=0.01)
    first = await confer("set_memory", key="kept", value=1, expires_in=600)
    await asyncio.sleep(0.02)
    await confer("set_memory", key="kept", value=2)

    kept = await confer("get_memory", key="kept")
    assert first["expires_at"] > first["stored_at"] == kept["created_at"] < kept["updated_at"]
    assert (kept["expires_at"], keys(await confer("list_memory"))) == (None, ["kept"])
    await confer("set_memory", key="brief", value=2, overwrite=False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"key": "two words"}, "no spaces"),
        ({"key": "k" * 256}, "255"),
        ({"value": ["x" * 100_000]}, "the limit is 100,000"),
        ({"expires_in": 10**9}, "expires_in"),
        ({"session_id": "session_gone"}, "no thread or session"),
    ],
)
async def test_a_bad_note_is_explained_and_not_stored(confer, arguments, cause):
    assert cause in (await confer.error("set_memory", **{"key": "key", "value": 1} | arguments))["error"]
    assert keys(await confer("list_memory", session_id="all")) == []


async def test_an_agents_notes_are_capped_and_can_still_be_tidied(confer):
    await asyncio.gather(*(confer("set_memory", key=f"big{n}", value="x" * 100_000) for n in range(100)))

    refused = await confer.error("set_memory", key="more", value="x")

    assert refused["code"] == "MEMORY_FULL" and "delete_memory" in refused["content"]
    taken = await confer.error("set_memory", key="big0", value="x" * 100_000, metadata={"a": 1}, overwrite=False)
    assert taken["code"] == "KEY_EXISTS"  # since making room would not help
    await confer("set_memory", key="mine", value="x", agent="another")
    await confer("set_memory", key="big0", value="smaller")
    await confer("set_memory", key="more", value="x")


async def test_a_burst_of_notes_stops_at_the_cap(confer, environment):
    async with other_process(environment) as services:
        for number in range(995):
            note = {"key": str(number), "value": 0, "metadata": {}}
            await services.store.put(f"memory/test-agent//{number}", note)

    replies = await asyncio.gather(
        *(confer.client.call_tool("set_memory", {"key": f"k{n}", "value": "x"}) for n in range(20))
    )

    assert [reply.is_error for reply in replies].count(False) == 5
