"""Moving between back ends."""

import asyncio
from contextlib import aclosing

import pytest

from storage.backends import open_store
from storage.base import ConflictError, StoreError
from storage.copying import copy_store


@pytest.fixture
async def source(tmp_path):
    async with aclosing(open_store(f"sqlite:///{tmp_path / 'source.db'}")) as store:
        await store.append("long", list(range(450)), ttl=5000, at=1234.5)
        await store.append("lasting", ["entry"])
        await store.append("expired", ["entry"], ttl=-1)
        await store.put("note", {"a": 1}, ttl=900)
        await store.put("secret", "lasting")
        yield store


async def test_everything_arrives_with_its_numbers_times_and_lifetimes(source, store):
    await store.append("long", list(range(210)), ttl=10)  # as after an interrupted copy

    assert await copy_store(source, store) == await copy_store(source, store) == (2, 451, 2)

    for original, copy in zip(
        [*await source.logs(""), *await source.scan("")], [*await store.logs(""), *await store.scan("")], strict=True
    ):
        assert copy[:3] == original[:3]
        assert copy.expires_at == (original.expires_at and pytest.approx(original.expires_at, abs=20))
    assert await store.read("long") == await source.read("long")


@pytest.mark.parametrize("url", ["memory"], indirect=True)
async def test_different_data_stops_the_copy_before_any_write(source, store):
    await store.append("long", [*range(300), "different"])
    await store.put("note", {"a": True})

    with pytest.raises(ConflictError, match="under long, note"):
        await copy_store(source, store)

    assert [(log.name, log.length) for log in await store.logs("")] == [("long", 301)]
    assert [record[:3] for record in await store.scan("")] == [("note", {"a": True}, 1)]


@pytest.mark.parametrize("url", ["memory"], indirect=True)
async def test_a_write_during_the_copy_fails_the_check(source, store):
    copying = asyncio.create_task(copy_store(source, store))
    await store.wait("lasting", after=0, timeout=60)
    await source.append("lasting", ["late"])

    with pytest.raises(StoreError, match="differs from its source in lasting"):
        await copying
    assert await copy_store(source, store) == (2, 452, 2)


@pytest.mark.parametrize("url", ["cluster"], indirect=True)
async def test_a_thread_continues_after_the_command_moved_it(connect, command, endpoint, url):
    async with connect() as confer:
        thread = (await confer("chat", prompt="Remember the word quince"))["continuation_id"]

    finished = await command("store", "copy", "current", url)

    assert (finished.code, finished.out[:18]) == (0, "Copied and checked")
    async with connect(CONFER_STORE=url) as confer:
        await confer("chat", prompt="Which word?", continuation_id=thread)
    assert "quince" in endpoint.last.text


@pytest.mark.parametrize(
    ("target", "cause"),
    [(None, "There is no store at"), ("memory://", "TO is a memory store"), ("redis://", "TO is not a valid")],
)
async def test_the_command_refuses_a_pointless_copy(command, tmp_path, target, cause):
    finished = await command("store", "copy", f"sqlite:///{tmp_path}/typo.db", target or f"sqlite:///{tmp_path}/to.db")

    assert finished.code == 2 and cause in finished.err
    assert not list(tmp_path.glob("*.db"))


async def test_the_command_refuses_to_copy_a_store_onto_itself(command, source):
    finished = await command("store", "copy", f"sqlite://{source.files[0]}", f"sqlite:///{source.files[0]}")
    assert finished.code == 2 and "same store" in finished.err
