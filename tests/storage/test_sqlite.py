"""The SQLite file: private, erased for real, and never overwritten."""

import asyncio
import os
import sqlite3
import stat
from contextlib import aclosing, closing

import pytest

from foundation.errors import ConfigError
from storage.backends import open_store
from storage.base import StoreError


@pytest.fixture
def file(tmp_path):
    return tmp_path / "data ?#%é" / "store.db"


@pytest.fixture
def url(file):
    return f"sqlite:///{file}"


@pytest.fixture
async def filled(url, file):
    async with aclosing(open_store(url)) as store:
        await store.append("log", [f"entry {number}" * 20 for number in range(500)])
    return file


def execute(file, statement):
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.executescript(statement)


@pytest.mark.skipif(os.name == "nt", reason="POSIX modes")
async def test_only_its_user_can_open_it(store, file):
    await store.put("key", 1)
    assert [stat.S_IMODE(path.stat().st_mode) for path in file.parent.iterdir()] == [0o600] * 3


async def test_what_expired_or_was_deleted_leaves_the_bytes_on_disk(store, file):
    def on_disk():
        return {
            word
            for word in ("EXPIRED", "DROPPED", "REPLACED", "KEPT")
            for path in file.parent.iterdir()
            if word.encode() in path.read_bytes()
        }

    await store.append("dropped", ["DROPPED", "DROPPED" * 5000])
    await store.put("kept", "REPLACED" * 5000)
    await store.sweep()
    await store.put("kept", "KEPT")
    await store.append("EXPIRED", ["EXPIRED", "EXPIRED" * 5000], ttl=0.001)
    await store.put("EXPIRED", "EXPIRED", ttl=0.001)
    assert len(on_disk()) == 4

    await asyncio.sleep(0.01)
    await store.sweep()
    assert on_disk() == {"DROPPED", "KEPT"}
    await store.drop("dropped")
    await store.sweep()
    assert on_disk() == {"KEPT"}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: execute(file, "PRAGMA user_version = 99"), "format 99, from a newer Confer"),
        (lambda file: execute(file, "PRAGMA application_id = 7"), "another program's database"),
        (lambda file: execute(file, "UPDATE entries SET value = '{\"cut' WHERE seq = 9"), "restore a backup"),
        (lambda file: file.write_bytes(b"my shopping list\n" * 100), "not a database.*restore a backup"),
        (lambda file: file.write_bytes(b"\n"), "not a database.*restore a backup"),
        (lambda file: file.write_bytes(file.read_bytes()[:30_000]), "malformed.*restore a backup"),
        (lambda file: file.write_bytes(file.read_bytes()[:4096].ljust(200_000, b"\xaa")), "malformed.*restore"),
    ],
    ids=["newer", "foreign", "bad entry", "text", "one byte", "cut short", "scribbled on"],
)
async def test_an_unusable_file_is_reported_left_alone_and_usable_once_restored(filled, store, damage, message):
    backup = filled.read_bytes()
    damage(filled)
    damaged = filled.read_bytes()

    with pytest.raises(StoreError, match=message):
        await store.read("log")

    assert filled.read_bytes() == damaged
    filled.write_bytes(backup)
    assert await store.append("log", ["more"]) == 501


async def test_a_lock_fails_all_queued_writes_together_and_later_ones_quickly(store, file):
    await store.append("log", ["before"])
    with closing(sqlite3.connect(file, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert await store.length("log") == 1
        writes = asyncio.gather(*(store.append("log", ["lost"]) for _ in range(50)), return_exceptions=True)
        failures = await asyncio.wait_for(writes, 60)  # in turn, they would take 1,000 s
        with pytest.raises(StoreError, match="holds it locked"):
            await asyncio.wait_for(store.put("key", "lost"), 4.9)  # the first had 20 s

    assert all("holds it locked" in str(failure) for failure in failures)
    assert await store.append("log", ["after"]) == 2


async def test_a_write_waits_for_a_lock_without_holding_up_the_event_loop(store, file):
    await store.append("log", ["before"])
    with closing(sqlite3.connect(file, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        write = asyncio.create_task(store.append("log", ["after"]))
        await asyncio.sleep(0.05)
        other.execute("COMMIT")
    assert await write == 2


async def test_the_journal_does_not_grow_with_the_number_of_writes(store, file):
    for _ in range(3000):  # they change over 40 MB of pages
        await store.append("log", ["entry"])
    assert store.files[1].stat().st_size < 15_000_000


async def test_a_folder_in_its_place_is_reported(store, file):
    file.mkdir(parents=True)
    with pytest.raises(StoreError, match="point CONFER_STORE elsewhere"):
        await store.get("key")


@pytest.mark.parametrize("wrong", ["sqlite://", "postgres://user:hunter2@db", "/just/a/path"])
def test_a_wrong_url_is_explained(wrong):
    with pytest.raises(ConfigError, match="sqlite://") as raised:
        open_store(wrong)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("from_format_1", [False, True])
async def test_the_file_shrinks_after_expiry(url, file, from_format_1):
    async with aclosing(open_store(url)) as store:
        await store.append("kept", ["k" * 100_000] * 5)
        await store.append("old", ["x" * 100_000] * 200)
    if from_format_1:
        execute(file, "PRAGMA auto_vacuum = NONE; VACUUM; PRAGMA user_version = 1")
    assert file.stat().st_size > 20_000_000

    async with aclosing(open_store(url)) as store:
        await store.append("old", ["x"], ttl=0.001)
        await asyncio.sleep(0.01)
        await store.sweep()

        assert sum(path.stat().st_size for path in file.parent.iterdir()) < 2_000_000
        assert [entry.value for entry in await store.read("kept")] == ["k" * 100_000] * 5
