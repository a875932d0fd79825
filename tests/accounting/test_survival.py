"""A panel's finished answers outlive the process that asked for them, and can be found."""

import asyncio
import json
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.clients import SERVER, server_process
from tests.support.endpoint import Say

ANSWER = "The wombat cache is stale."
ENDINGS = [each for each in signal.Signals if each.name in ("SIGHUP", "SIGTERM", "SIGKILL")]  # Windows lacks two


@pytest.fixture
def stored(environment, endpoint):
    """Scripts a quick member and a slow one, and gives a way to wait until the quick answer is in the store."""
    endpoint.say(ANSWER, model="alpha")
    endpoint.say(Say("Never finished", gate=asyncio.Event()), model="beta")

    async def wait():
        await endpoint.arrivals(2)
        with closing(sqlite3.connect(Path(environment["CONFER_HOME"], "data", "confer.db"))) as db:
            async with asyncio.timeout(30):
                while not db.execute("SELECT 1 FROM records WHERE key LIKE 'unkept-answers/%'").fetchone():
                    await asyncio.sleep(0.05)

    return wait


async def shown_answers(command):
    (thread,) = (await command("threads", "--json")).json["threads"]
    question, *answers = (await command("threads", "show", thread["id"], "--json")).json["turns"]
    assert question["text"].startswith("Why?")
    return [turn["text"] for turn in answers]


@pytest.mark.parametrize("ending", ENDINGS)
async def test_a_servers_answers_are_found_by_an_agent_that_was_already_connected(
    ending, spawn, connect, command, endpoint, stored
):
    async with connect(CONFER_TOOLSETS="all") as other:
        await other("job")
        async with spawn() as doomed:
            call = asyncio.create_task(doomed.attempt("chat", prompt="Why?", models=["alpha", "beta"]))
            await stored()
            process = server_process()
            process.send_signal(ending)
            await asyncio.to_thread(process.wait)
            await asyncio.gather(call, return_exceptions=True)

        assert ANSWER in json.dumps(await other("search_context", query="wombat cache"))
        (job,) = (await other("job"))["jobs"]
        assert (await other.error("job", job_id=job["job_id"]))["partial"][0]["content"] == ANSWER
        assert await shown_answers(command) == [f"## alpha\n\n{ANSWER}"]
        await other("chat", prompt="Go on", model="gamma", continuation_id=job["continuation_id"])
        assert endpoint.last.text.count(ANSWER) == 1


@pytest.mark.parametrize("ending", ENDINGS)
async def test_a_commands_answers_are_found_by_the_next(ending, environment, command, stored):
    await command("threads")  # creates the store
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.DEVNULL)
    process = await asyncio.create_subprocess_exec(*SERVER, "ask", "Why?", "-m", "alpha,beta", env=environment, **quiet)
    await stored()

    process.send_signal(ending)
    await process.wait()

    assert await shown_answers(command) == [f"## alpha\n\n{ANSWER}"]
    if ending != signal.SIGKILL:
        assert ANSWER in (await command("threads", "show", "last")).out


async def test_a_client_that_closes_its_pipes_leaves_the_answers_in_the_thread(spawn, command, stored):
    await command("threads")
    async with spawn() as leaving:
        await leaving("chat", prompt="Why?", models=["alpha", "beta"], background=True)
        await stored()

    assert await shown_answers(command) == [f"## alpha\n\n{ANSWER}"]


async def test_a_live_panel_is_left_to_keep_its_own_answers(confer, command, stored):
    await confer("chat", prompt="Why?", models=["alpha", "beta"], background=True)
    await stored()

    assert (await command("threads", "--json")).json["threads"][0]["turn_count"] == 0


async def test_a_review_cancelled_during_its_cross_check_is_kept(confer, command, endpoint, repo):
    finding = {"severity": "high", "title": "Wombat", "file": "a.py", "line": 1, "quote": "x = 1", "detail": "Wrong."}
    endpoint.say({"summary": "One fault.", "findings": [finding]}, model="gamma")
    endpoint.default = Say(gate=asyncio.Event())
    files = [repo.write("a.py", "x = 1\n")]
    job = await confer("codereview", prompt="Why?", files=files, model="gamma", cross_check=True, background=True)
    await endpoint.arrivals(2)

    await confer("job", job_id=job["job_id"], cancel=True)

    (answer,) = await shown_answers(command)
    assert "Wombat" in answer
