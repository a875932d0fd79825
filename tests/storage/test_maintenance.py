"""Erasing and copying, beside other writers."""

import asyncio
import sqlite3
from contextlib import aclosing, closing

import pytest

from storage.backends import open_store

ENTRIES = 60_000  # far more than one slice can erase


@pytest.fixture
def file(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
async def sqlite(file):
    async with aclosing(open_store(f"sqlite:///{file}")) as store:
        await store.append("kept", ["first"])
        yield store


def rows(file, table="entries"):
    with closing(sqlite3.connect(file)) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


async def until_partly_erased(file, erasing):
    while rows(file) > ENTRIES and not erasing.done():
        await asyncio.sleep(0)


@pytest.mark.parametrize("how", ["sweep of one log", "sweep of many", "drop"])
async def test_others_write_while_much_is_erased(sqlite, file, how):
    logs = 600 if how == "sweep of many" else 1
    for number in range(logs):
        await sqlite.append(f"old{number}", ["text"] * (ENTRIES // logs), ttl=None if how == "drop" else -1)

    async with aclosing(open_store(f"sqlite:///{file}")) as other:
        erasing = asyncio.create_task(sqlite.drop("old0") if how == "drop" else sqlite.sweep())
        await until_partly_erased(file, erasing)
        assert await other.read("old0") == []
        assert await other.append("old0", ["anew"]) == 1
        assert await sqlite.append("kept", ["second"]) == 2
        assert rows(file) > 3  # so those writes did not wait for the end
        await erasing

    assert (rows(file), rows(file, "logs")) == (3, 2)
    assert await sqlite.read("old0") == [(1, "anew")]


async def test_a_drop_that_was_cut_short_stays_hidden_and_the_next_sweep_ends_it(sqlite, file):
    await sqlite.append("old", ["text"] * ENTRIES)
    dropping = asyncio.create_task(sqlite.drop("old"))
    await until_partly_erased(file, dropping)
    dropping.cancel()

    assert [log.name for log in await sqlite.logs("")] == ["kept"]
    assert rows(file) > 1
    await sqlite.sweep()
    assert (rows(file), rows(file, "logs")) == (1, 1)


async def test_a_sweep_that_meets_a_lock_holds_up_no_read_and_goes_on_afterwards(sqlite, file):
    await sqlite.append("old", ["text"], ttl=-1)
    with closing(sqlite3.connect(file, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        sweeping = asyncio.create_task(sqlite.sweep())
        await asyncio.sleep(0)
        assert [log.name for log in await sqlite.logs("")] == ["kept"]
        assert not sweeping.done()
    await sweeping
    assert rows(file) == 1


async def test_a_paid_turn_outwaits_a_lock_of_eleven_seconds(connect, endpoint, file):
    async with connect(CONFER_STORE=f"sqlite:///{file}") as confer:
        thread = (await confer("chat", prompt="Hello"))["continuation_id"]
        with closing(sqlite3.connect(file, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            asyncio.get_running_loop().call_later(11, other.rollback)
            reply = await confer("chat", prompt="Remember the word quince", continuation_id=thread)
        await confer("chat", prompt="Which word?", continuation_id=thread)

    assert "warnings" not in reply
    assert "quince" in endpoint.last.text


async def test_records_too_large_for_one_page_are_all_listed_once(store):
    values = {f"run/{number}": str(number) * 400_000 for number in range(8)}
    for key, value in values.items():
        await store.put(key, value)

    assert [(record.key, record.value) for record in await store.scan("run/")] == list(values.items())
