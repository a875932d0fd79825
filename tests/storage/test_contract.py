"""What every back end promises."""

import asyncio
import time
from contextlib import aclosing

import pytest

from storage.backends import open_store
from storage.base import ConflictError

shared = pytest.mark.parametrize("url", ["sqlite", "redis", "cluster"], indirect=True)
AWKWARD = [None, 0, -1.5, 2**70, "", "nul\0", "\ud800", "é😀", [], {}, {"a": [{"b": None}]}, "x" * 300_000]


async def test_entries_are_numbered_from_one_and_read_in_ranges(store):
    assert [await store.append("log", values) for values in (["a", "b"], [], ["c"])] == [2, 2, 3]

    assert await store.read("log") == [(1, "a"), (2, "b"), (3, "c")]
    assert await store.read("log", after=1, limit=1) == [(2, "b")]
    assert await store.read("log", after=3) == await store.read("log", limit=0) == await store.read("other") == []
    assert (await store.length("log"), await store.length("other")) == (3, 0)


async def test_any_json_value_comes_back_unchanged(store):
    await store.append("log", AWKWARD)
    await store.put("key", AWKWARD)

    assert [entry.value for entry in await store.read("log")] == AWKWARD
    assert (await store.get("key")).value == (await store.scan("key"))[0].value == AWKWARD


async def test_a_batch_is_added_whole_or_not_at_all(store):
    with pytest.raises(TypeError):
        await store.append("log", ["fine", object()])
    assert await store.logs("") == []
    assert await store.append("log", list(range(20_000))) == 20_000


async def test_a_dropped_log_is_not_revived_and_a_new_one_starts_again(store):
    await store.append("log", ["a"])
    assert (await store.drop("log"), await store.drop("log")) == (True, False)
    assert await store.append("log", ["b"], create=False) == 0
    assert await store.append("log", ["c"]) == 1


async def test_a_record_is_written_only_over_the_expected_version(store):
    assert [
        await store.put("key", "a", version=0),
        await store.put("key", "b"),
        await store.put("key", "c", version=2),
    ] == [1, 2, 3]
    for stale in (0, 2, 4):
        with pytest.raises(ConflictError):
            await store.put("key", "lost", version=stale)
    assert await store.get("key") == ("key", "c", 3, None)
    assert (await store.delete("key"), await store.delete("key"), await store.get("key")) == (True, False, None)


async def test_a_prefix_is_literal(store):
    prefixes = ["a_", "a%", "a*", "a[", "a{b}", "a\\", 'a"', "é", "a\0", "A"]
    names = {prefix: [prefix, prefix + "z", prefix + "\U0010ffff" * 3] for prefix in prefixes}
    for name in ["ab", "a", "b", *(name for group in names.values() for name in reversed(group))]:
        await store.append(name, ["entry"])
        await store.put(name, "value")

    assert {prefix: [log.name for log in await store.logs(prefix)] for prefix in prefixes} == names
    assert {prefix: [record.key for record in await store.scan(prefix)] for prefix in prefixes} == names


async def test_long_listings_are_complete_and_ordered(store):
    keys = [f"key/{number:04}" for number in range(1001)]
    await asyncio.gather(*(store.put(key, 1) for key in keys))
    assert [record.key for record in await store.scan("key/")] == keys


async def test_what_expired_is_absent_to_every_operation(store):
    await store.append("log", ["old"], ttl=0.02)
    await store.put("key", "old", ttl=0.02)
    await asyncio.sleep(0.04)

    assert [await store.read("log"), await store.logs(""), await store.scan("")] == [[], [], []]
    assert [await store.length("log"), await store.append("log", ["new"], create=False)] == [0, 0]
    assert [await store.get("key"), await store.delete("key"), await store.drop("log")] == [None, False, False]
    assert [await store.append("log", ["new"]), await store.put("key", "new", version=0)] == [1, 1]
    await store.sweep()
    assert [len(await store.logs("")), len(await store.scan(""))] == [1, 1]


async def test_each_write_replaces_the_lifetime(store):
    for ttl in (1000, None, 5000, 1e12):
        await store.append("log", ["entry"], ttl=ttl)
        await store.put("key", "value", ttl=ttl)
        (log,), record = await store.logs(""), await store.get("key")
        expected = ttl and pytest.approx(time.time() + ttl, abs=30)
        assert (log.expires_at, record.expires_at) == (expected, expected)
        assert log.updated_at == pytest.approx(time.time(), abs=30)


async def test_two_hundred_calls_at_once_all_land(store):
    numbers = await asyncio.gather(*(store.append("log", [number]) for number in range(200)))
    assert {entry.value: entry.seq for entry in await store.read("log")} == dict(enumerate(numbers))


async def test_racing_updates_are_all_counted(store):
    await asyncio.gather(*(store.update("count", lambda count: (count or 0) + 1) for _ in range(200)))
    assert (await store.get("count")).value == 200


async def test_a_wait_ends_at_once_with_a_write_or_when_time_is_up(store):
    await store.append("log", ["a"])
    assert await store.wait("log", after=0, timeout=600) == await store.wait("log", after=1, timeout=0.02) == 1
    waiting = asyncio.create_task(store.wait("log", after=1, timeout=600))
    await store.length("log")
    await store.append("log", ["b"])
    assert await asyncio.wait_for(waiting, 30) == 2


@shared
async def test_waiters_hear_of_another_connections_writes(store, url):
    waiting = asyncio.gather(*(store.wait(f"log{number % 5}", after=0, timeout=600) for number in range(200)))
    await store.wait("idle", after=0, timeout=0.2)
    async with aclosing(open_store(url)) as other:
        for number in range(5):
            await other.append(f"log{number}", ["news"])
    assert await asyncio.wait_for(waiting, 30) == [1] * 200
