"""Searching more threads than are opened every time."""

import asyncio
import sqlite3
import time
from contextlib import closing

import pytest

from conversation.caller import Caller
from conversation.threads import INDEX_PREFIX
from conversation.turns import MESSAGE_TOOL, Turn
from sessions.index import RECENT_THREADS
from tests.sessions.seeding import other_process, seed
from tests.support.clients import SERVER

OLDEST = [
    ("The zanzibar plan", "We keep the zanzibar ledger in integer cents.", "public"),
    ("Word order", "It is not set, the value.", "public"),
    ("Phrase", "The value is not set", "public"),
    ("Chinese", "缓存失效的原因是时钟漂移", "public"),
    ("Hidden", "The quokka is ours.", "private"),
    ("Identifier", "It fails in parse_config_file.", "public"),
    ("Animal", "A wombat came by.", "public"),
    ("Hidden spellings", " ".join(f"wombot{letter}" for letter in "abcdefghijkl"), "private"),
]
ROUTINE = RECENT_THREADS + 120


async def write_history(environment):
    """Sessions with one message each, oldest first. The routine ones hold every word of the phrase."""
    routine = [(f"Routine {n}", f"Not every value is set in the routine {n}.", "public") for n in range(ROUTINE)]
    ids = {}
    async with other_process(environment) as services:
        for number, (purpose, text, visibility) in enumerate([*OLDEST, *routine]):
            thread = services.threads.new(Caller("ada"), purpose, thread_id=f"session_{number:04}")
            sender = "bob" if purpose == "Chinese" else "ada"
            await services.threads.append(
                thread, [Turn("user", text, MESSAGE_TOOL, sender, "agent", visibility=visibility)]
            )
            ids[purpose] = thread.id
    return ids


@pytest.fixture
async def history(environment):
    return await write_history(environment)


async def found(confer, query="", **options):
    return [hit["message"]["content"] for hit in (await confer("search_context", query=query, **options))["results"]]


async def test_the_oldest_threads_are_found_on_every_store(connect, environment, redis_url, tmp_path):
    for url in (f"sqlite:///{tmp_path}/long.db", redis_url):
        environment["CONFER_STORE"] = url
        await write_history(environment)
        for _ in ("building the index", "reading the stored index"):
            async with connect("ada") as confer:
                for query in ("zanzibar", "anziba", "cents ZANZIBAR", "zanzibr", "zanzibr ledgre"):
                    assert (await found(confer, query))[0] == OLDEST[0][1], query
                assert (await found(confer, "parse_confg_file"))[0] == OLDEST[5][1]
                assert (await found(confer, "the value is not set"))[0] == OLDEST[2][1]
                assert await found(confer, "时钟") == await found(confer, sender="bob") == [OLDEST[3][1]]
                (listed,) = (await confer("list_sessions", query="zanzibar plan"))["sessions"]
                assert listed["purpose"] == OLDEST[0][0]


async def test_among_equals_the_newest_come_first(history, confer):
    assert await found(confer, "routine", limit=2) == [
        f"Not every value is set in the routine {n}." for n in (ROUTINE - 1, ROUTINE - 2)
    ]
    assert await found(confer, "routine 1.", limit=1) == ["Not every value is set in the routine 1."]


async def test_a_hidden_message_shows_in_no_result_and_no_count(history, connect):
    async with connect("eve") as confer:
        hidden, absent = [await confer("search_context", query=word, fuzzy_threshold=90) for word in ("quokka", "qqq")]
        assert (await found(confer, "wombot"))[0] == OLDEST[6][1]  # although hidden words are closer
    assert hidden["results"] == []
    assert hidden["message_count"] == absent["message_count"] == len(OLDEST) - 2 + ROUTINE
    async with connect("ada") as confer:
        assert (await found(confer, "quokka"))[0] == OLDEST[4][1]


async def test_a_thread_that_grew_and_aged_again_is_indexed_again(history, confer, environment):
    assert await found(confer, "marmalade", fuzzy_threshold=90) == []
    await seed(environment, history["Phrase"], ["marmalade"])
    async with other_process(environment) as services:
        for _ in range(RECENT_THREADS):
            await services.sessions.create(Caller("ada"), "Later", {})

    assert await found(confer, "marmalade", fuzzy_threshold=90) == ["marmalade"]


async def test_the_index_of_a_thread_expires_and_is_erased_with_it(history, confer, environment, command):
    session = history["The zanzibar plan"]
    await found(confer, "zanzibar")
    async with other_process(environment) as services:
        (log,) = await services.store.logs(f"thread/{session}")
        assert (await services.store.get(INDEX_PREFIX + session)).expires_at == pytest.approx(log.expires_at, abs=5)

        await services.ledger.erase_thread(await services.threads.load(session, Caller("ada")))

        assert await services.store.get(INDEX_PREFIX + session) is None
    assert await found(confer, "zanzibar", fuzzy_threshold=90) == []


async def test_a_server_indexes_a_store_of_format_1_unasked_and_may_be_killed_at_it(environment, tmp_path, connect):
    file = tmp_path / "old.db"
    environment["CONFER_STORE"] = f"sqlite:///{file}"
    await write_history(environment)
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.executescript("PRAGMA auto_vacuum = NONE; VACUUM; PRAGMA user_version = 1")

        def indexed():
            return db.execute("SELECT count(*) FROM records WHERE key LIKE ?", (f"{INDEX_PREFIX}%",)).fetchone()[0]

        for enough in (1, len(OLDEST) + ROUTINE - RECENT_THREADS):
            server = await asyncio.create_subprocess_exec(*SERVER, env=environment, stdin=asyncio.subprocess.PIPE)
            deadline = time.monotonic() + 120
            while indexed() < enough and time.monotonic() < deadline:
                await asyncio.sleep(0.001)
            server.kill()
            await server.wait()
            assert indexed() >= enough
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
    async with connect("ada") as confer:
        assert (await found(confer, "zanzibar"))[0] == OLDEST[0][1]
