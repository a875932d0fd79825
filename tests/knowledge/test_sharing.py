"""Several servers on one store."""

import asyncio
from contextlib import aclosing

import pytest

from accounting.audit import Audit
from storage.backends import open_store
from tests.knowledge.test_actions import found


@pytest.fixture(params=["sqlite", "redis"])
def shared_url(request, tmp_path):
    return request.getfixturevalue("redis_url") if request.param == "redis" else f"sqlite:///{tmp_path / 'store.db'}"


@pytest.fixture
def environment(environment, shared_url):
    return environment | {"CONFER_STORE": shared_url}


@pytest.fixture
async def store(shared_url):
    async with aclosing(open_store(shared_url, {})) as opened:
        yield opened


async def test_no_write_is_lost_while_another_process_renames(confer, spawn):
    await confer("create_namespace", name="n0", description="Renamed again and again")
    await confer("write_knowledge", scope="n0:default", content="Follows.", context="moving")

    async def writes(server, name):
        for number in range(20):
            await server("write_knowledge", scope="global:default", content=f"{name}{number}", context="race")

    async def renames(server):
        for number in range(10):
            await server("update_namespace", name=f"n{number}", new_name=f"n{number + 1}")

    async with spawn() as other:
        await asyncio.gather(writes(confer, "a"), writes(other, "b"), renames(other))
        for server in (confer, other):
            assert set(await found(server, "race")) == {f"{name}{number}" for name in "ab" for number in range(20)}
            assert await found(server, "moving", scope="n10:default") == ["Follows."]


async def test_of_two_links_that_would_close_a_cycle_exactly_one_is_made(confer, connect):
    async with connect() as other:
        for number in range(8):
            a, b = f"global:a{number}", f"global:b{number}"
            await confer("create_scope", scope=a, description="A")
            await other("create_scope", scope=b, description="B")
            outcomes = await asyncio.gather(
                confer.attempt("update_scope", scope=a, parents=[b]),
                other.attempt("update_scope", scope=b, parents=[a]),
            )
            (refusal,) = [reply for reply, is_error in outcomes if is_error]
            assert "cycle" in refusal["content"]


async def test_a_write_leaves_other_pages_alone_and_a_delete_erases_the_text(confer, write, store):
    ids = [await write(f"Rule number {number}.") for number in range(70)]
    before = {record.key for record in await store.scan("knowledge/page/")}

    await confer("delete_knowledge", id=ids[40])

    after = await store.scan("knowledge/page/")
    assert (len(before), len(after), len(before - {record.key for record in after})) == (3, 3, 1)
    assert "Rule number 40." not in str(await store.scan(""))


async def test_pages_left_by_a_killed_writer_are_ignored_and_then_removed(write, connect, store):
    await write("Real.")
    (page,) = await store.scan("knowledge/page/")
    await store.put("knowledge/page/1/abandoned", [page.value[0] | {"id": "kn_ghost", "content": "Ghost."}])
    await store.put("knowledge/page/9/in-flight", [])

    async with connect() as later:
        assert await found(later, "general") == ["Real."]
        await later("create_namespace", name="shop", description="Any write")

    assert [record.key for record in await store.scan("knowledge/page/")] == [page.key, "knowledge/page/9/in-flight"]


async def test_a_damaged_store_is_reported_and_an_emptied_one_is_believed(confer, write, connect, store, tmp_path):
    await write("Real.")
    await store.delete((await store.scan("knowledge/page/"))[0].key)
    async with connect() as later:
        assert "backup" in (await later.error("get_namespaces"))["content"]
        assert "knowledge could not be added" in str(await later("chat", prompt="Hello", path=str(tmp_path)))

    await store.delete("knowledge/head")

    assert await found(confer, "general") == []


async def test_writes_are_audited_without_their_text(confer, write, store):
    id = await write("Confidential wording.")
    await confer("create_namespace", name="old", description="Confidential too")
    await confer("update_namespace", name="old", new_name="new")

    assert [(each["event_type"], each["agent_id"], each["metadata"]) for each in await Audit(store).read(2)] == [
        ("write_knowledge", "test-agent", {"scope": "global:default", "id": id}),
        ("create_namespace", "test-agent", {"name": "old"}),
        ("update_namespace", "test-agent", {"name": "new", "was": "old"}),
    ]
