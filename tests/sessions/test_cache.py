"""The cache of threads: bounded, and right when another process changes the store."""

import tracemalloc

from conversation.caller import Caller
from sessions.transcripts import Transcripts
from tests.sessions.seeding import other_process, seed


async def test_a_thread_that_another_process_deleted_is_gone(confer, environment, session_id, say):
    await say("quince")
    assert len((await confer("search_context", query="quince"))["results"]) == 1

    async with other_process(environment) as services:
        await services.ledger.erase_thread(await services.threads.load(session_id, Caller("cli")))

    assert (
        (await confer("search_context", query="quince"))["results"] == (await confer("list_sessions"))["sessions"] == []
    )
    for tool, arguments in (("get_messages", {}), ("add_message", {"content": "Anyone?"})):
        assert (await confer.error(tool, session_id=session_id, **arguments))["code"] == "SESSION_NOT_FOUND"


async def test_a_thread_that_was_replaced_under_the_same_id_is_read_afresh(confer, environment, session_id, say):
    await say("old")
    await confer("get_messages", session_id=session_id)

    async with other_process(environment) as services:
        await services.store.drop(f"thread/{session_id}")
        await services.threads.append(services.threads.new(Caller("cli"), thread_id=session_id), [])
    await seed(environment, session_id, ["new", "newer"])

    read = await confer("get_messages", session_id=session_id)
    assert [message["content"] for message in read["messages"]] == ["new", "newer"]


async def test_a_reader_catches_up_with_a_long_burst(confer, environment, session_id, say):
    await say("first")
    await confer("get_messages", session_id=session_id)
    await seed(environment, session_id, map(str, range(1200)))

    read = await confer("get_messages", session_id=session_id, after=1200)
    assert [message["content"] for message in read["messages"]] == ["1199"]


async def test_the_cache_stays_within_its_capacity(environment):
    async with other_process(environment) as services:  # no server: what it imports meanwhile would be counted
        ids = [(await services.sessions.create(Caller("ada"), "Big", {})).id for _ in range(12)]
    for session_id in ids:
        await seed(environment, session_id, ["Words " * 5000] * (40 if session_id == ids[-1] else 5))

    async with other_process(environment) as services:
        transcripts = Transcripts(services.threads, capacity=1_000_000)
        tracemalloc.start()
        lengths = [len((await transcripts.load(session_id, Caller("ada"))).messages) for session_id in ids]
        await services.store.logs("none")  # the store's thread holds its last result
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()

    assert lengths == [5] * 11 + [40]
    assert 300_000 < held < 1_200_000  # of 5.7 MB
