"""Finding messages."""

import time

import pytest

from tests.sessions.seeding import seed

pytestmark = pytest.mark.quick


@pytest.fixture
def find(confer):
    async def contents(query="", **options):
        reply = await confer("search_context", query=query, **options)
        return [result["message"]["content"] for result in reply["results"]]

    return contents


async def test_the_phrase_beats_its_words_which_beat_a_typo(confer, say):
    texts = ["The Redis timeout is 5 s", "a timeout when we call redis", "rediz timeuot again", "ok", "i", "Lunch?"]
    for text in texts:
        await say(text)

    reply = await confer("search_context", query="redis timeout")

    assert [result["message"]["content"] for result in reply["results"]] == texts[:3]
    assert [result["relevance"] for result in reply["results"]] == ["high"] * 3
    assert (reply["results"][0]["score"], reply["message_count"]) == (100, 6)


async def test_all_stands_for_every_session_as_it_does_for_memory(find, say):
    await say("quince")
    assert await find("quince", session_id="all") == ["quince"]


async def test_a_short_message_inside_the_query_is_no_match(connect):
    async with connect("a") as confer:
        session_id = (await confer("create_session", purpose="Short"))["session_id"]
        await confer("add_message", session_id=session_id, content="ok")
        assert (await confer("search_context", query="token ok a rotation"))["results"] == []


async def test_the_oldest_of_thousands_is_found_and_twins_stay_apart(confer, environment, session_id):
    await seed(environment, session_id, ["the zanzibar decision"] * 2, at=time.time() - 400 * 86400)
    await seed(environment, session_id, [f"routine note {number} " * 5 for number in range(3000)])

    old = await confer("search_context", session_id=session_id, query="zanzibr")
    many = await confer("search_context", query="routine", limit=3)

    assert [result["message"]["id"] for result in old["results"]] == [2, 1]
    assert [result["message"]["id"] for result in many["results"]] == [3002, 3001, 3000]


async def test_filters_narrow_the_search(confer, environment, session_id, say, find):
    await seed(environment, session_id, ["cache, in January"], at=1_704_110_400)  # 2024-01-01, noon
    await say("cache, by Bob", agent="Bob", metadata={"tags": ["eviction"]})
    await say("cache, to myself", visibility="private")
    other = (await confer("create_session", purpose="Other"))["session_id"]
    elsewhere = await confer("add_message", session_id=other, content="cache, elsewhere")

    assert len(await find("cache")) == 4
    assert await find("cache", session_id=other) == ["cache, elsewhere"]
    assert await find(sender="bob") == await find("eviction") == ["cache, by Bob"]
    assert await find("eviction", search_metadata=False, fuzzy_threshold=80) == []
    assert await find("cache", search_scope="private") == ["cache, to myself"]
    assert await find("cache", end_time="2024-01-01") == ["cache, in January"]
    assert await find(end_time="2024-01-01T12:30:00+01:00") == []
    assert "cache, elsewhere" in await find(start_time=elsewhere["timestamp"], end_time=elsewhere["timestamp"])


async def test_the_preview_shows_the_match_in_a_long_message(confer, say):
    await say("filler words " * 900 + "the Überraschung is here " + "more filler " * 900)
    (result,) = (await confer("search_context", query="überraschung"))["results"]
    assert "the Überraschung is here" in result["match_preview"] and len(result["match_preview"]) < 200


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"query": " "}, "give a query"),
        ({"start_time": "yesterday"}, "start_time"),
        ({"end_time": "2024-13-45"}, "end_time"),
        ({"start_time": "2025-01-01", "end_time": "2024-01-01"}, "after end_time"),
        ({"query": "x", "session_id": "gone"}, "no thread or session"),
    ],
)
async def test_a_search_that_cannot_work_is_explained(confer, arguments, cause):
    assert cause in (await confer.error("search_context", **arguments))["error"]
