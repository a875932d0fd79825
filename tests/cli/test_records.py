"""confer threads and confer usage."""

import json
import re

from tests.support.endpoint import Say


async def test_an_agents_thread_is_listed_shown_and_exported(cli, confer, endpoint, repo, tmp_path):
    assert "No threads yet" in (await cli("threads")).out
    endpoint.say("Use a **lock**.\x1b[2J")
    file = repo.write("a.py", "x = 1\n")
    thread = (await confer("chat", prompt="Is [red]this[/] safe?", files=[file]))["continuation_id"]
    assert re.search(rf"{thread[:8]} .* 2 +test-agent +Is \[red\]this\[/\] safe\?\n", (await cli("threads")).out)
    assert [row["id"] for row in (await cli("threads", "list", "--json")).json["threads"]] == [thread]
    shown = (await cli("threads", "show", thread[:8])).out
    assert re.search(r"── test-agent · chat.*\n.*a\.py[\s\S]*── alpha[\s\S]*Use a \*\*lock\*\*\.\\x1b", shown)
    assert re.search(r"^# Is[\s\S]*## alpha \(chat", (await cli("threads", "export", thread)).out)
    await cli("threads", "export", thread, "--json", "-o", "out.json")
    assert "not a regular file" in (await cli("threads", "export", thread, "-o", repo.path)).err
    question, answer = json.loads((tmp_path / "out.json").read_bytes())["turns"]
    assert (question["files"], answer["text"]) == ([file], "Use a **lock**.\x1b[2J")


async def test_deleting_erases_the_thread_and_keeps_its_cost(cli):
    kept, doomed = [(await cli("ask", word, "--json")).json["continuation_id"] for word in ("Keep", "Erase")]
    assert (await cli("threads", "delete", kept, "mistyped")).code == 2
    assert (await cli("threads", "delete", "last", "--json")).json == {"deleted": [doomed]}
    assert [row["id"] for row in (await cli("threads", "--json")).json["threads"]] == [kept]
    assert (await cli("usage", "--json")).json["total"]["calls"] == 2


async def test_an_ambiguous_id_is_refused(cli, confer):
    for purpose in ("One", "Two"):
        await confer("create_session", purpose=purpose)
    assert "2 threads start with session_" in (await cli("threads", "delete", "session_")).err


async def test_a_terminal_is_asked_before_a_thread_is_erased(cli, terminal):
    await cli("ask", "Hello")
    async with terminal("threads", "delete", "last") as screen:
        await screen.answer("Erase 1 thread", "")
        await screen.exit_code()
    assert len((await cli("threads", "show", "--json")).json["turns"]) == 2


async def test_usage_adds_up_by_day_model_and_tool(cli, confer, endpoint):
    endpoint.default = Say(usage=(1_000_000, 100_000))
    await confer("chat", prompt="Hello", models=["alpha", "tiny"])
    await confer("debug", prompt="It fails")
    endpoint.say(Say(status=500))
    await confer.error("chat", prompt="Hello", model="beta")
    report = (await cli("usage", "--json")).json
    models = {row["model"]: (row["calls"], row["failed"], row["cost_usd"]) for row in report["by_model"]}
    assert models == {"alpha": (2, 0, 6), "tiny": (1, 0, 0), "beta": (1, 1, 0)}
    assert {row["tool"]: row["calls"] for row in report["by_tool"]} == {"chat": 3, "debug": 1}
    assert sum(row["input_tokens"] for row in report["by_day"]) == 3_000_000
    text = (await cli("usage", "--by", "model", CONFER_DAILY_BUDGET_USD=10)).out
    assert re.search(r"alpha +2 +0 +2,000,000 +200,000 +\$6.00\n", text)
    assert "of the daily budget of $10.00" in text
