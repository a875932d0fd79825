"""Slow calls and long replies."""

import asyncio
import json

import psutil

from tests.support.endpoint import Say
from tests.support.team import team_server


async def test_a_slow_call_becomes_a_job_with_one_upstream_request(connect, endpoint):
    gate = asyncio.Event()
    endpoint.say(Say("Worth the wait.", gate=gate))
    async with connect(CONFER_WAIT_SECONDS="0.05") as confer:
        running = await confer("chat", prompt="Think hard")
        assert list(running)[:3] == ["continuation_id", "job_id", "status"]
        assert (await confer("job", job_id=running["job_id"]))["status"] == "running"
        gate.set()
        done = await confer("job", job_id=running["job_id"], wait_seconds=30)
        listed = (await confer("job"))["jobs"]

    assert (done["content"], done["continuation_id"]) == ("Worth the wait.", running["continuation_id"])
    assert [(job["job_id"], job["status"]) for job in listed] == [(running["job_id"], "continuation_available")]
    assert len(endpoint.requests) == 1


async def test_a_running_panel_shows_the_members_that_have_finished(confer, endpoint):
    endpoint.say("Quick.", model="alpha")
    endpoint.say(Say("Slow.", gate=asyncio.Event()), model="beta")
    job = (await confer("chat", prompt="?", models=["alpha", "beta"], background=True))["job_id"]

    async with asyncio.timeout(30):
        while not any("content" in m for m in (await confer("job", job_id=job, wait_seconds=0.3))["members"]):
            pass

    quick, slow = (await confer("job", job_id=job, wait_seconds=0))["members"]
    assert (quick["content"], slow["model"], "content" in slow) == ("Quick.", "beta", False)


async def test_bad_arguments_fail_at_once_even_in_the_background(confer):
    assert "prompt" in (await confer.error("chat", background=True))["content"]


async def test_another_process_collects_and_cancels(spawn, confer, endpoint):
    gate = asyncio.Event()
    endpoint.say(Say("Collected.", gate=gate), model="alpha")
    endpoint.say(Say("Half and half", gate=asyncio.Event()), model="beta")
    async with spawn() as owner:
        kept = await owner("chat", prompt="1", background=True)
        await endpoint.arrivals(1)
        unwanted = await owner("chat", prompt="2", model="beta", background=True)
        await endpoint.arrivals(2)
        gate.set()

        assert (await confer("job", job_id=kept["job_id"]))["content"] == "Collected."
        assert (await confer("job", job_id=unwanted["job_id"], cancel=True))["status"] == "cancelled"
        await asyncio.wait_for(endpoint.last.abandoned.wait(), 10)
        assert (await confer.error("job", job_id=unwanted["job_id"]))["code"] == "CANCELLED"


async def test_a_job_whose_process_died_fails_with_the_text_that_had_arrived(spawn, confer, endpoint):
    endpoint.say(Say("First half, second half", gate=asyncio.Event()))
    before = set(psutil.Process().children())
    async with spawn() as owner:
        (process,) = set(psutil.Process().children()) - before
        job = (await owner("chat", prompt="?", background=True))["job_id"]
        async with asyncio.timeout(30):
            while not any(m["characters"] for m in (await confer("job", job_id=job, wait_seconds=0.3))["members"]):
                pass
        process.kill()

    reply = await confer.error("job", job_id=job, wait_seconds=15)

    assert (reply["code"], reply["partial"][0]["content"]) == ("JOB_LOST", "First half,")


async def test_a_job_ends_tidily_when_its_client_leaves(connect, confer, endpoint):
    endpoint.say(Say(gate=asyncio.Event()))
    async with connect() as owner:
        job = (await owner("chat", prompt="?", background=True))["job_id"]
        await endpoint.arrivals(1)

    assert (await confer.error("job", job_id=job))["code"] == "CANCELLED"


async def test_a_long_reply_is_paged_whole_without_a_second_model_call(connect, confer, endpoint):
    answer = "".join(f'Line {n}: "größer" 語\n' for n in range(2000))
    endpoint.say(answer)
    async with connect(CONFER_PAGE_CHARS="") as strict:
        pages = [await strict("chat", prompt="Go on at length")]
    while "next_page" in pages[-1]:
        pages.append(await confer("job", job_id=pages[0]["job_id"], page=pages[-1]["next_page"]))

    assert "".join(page["content"] for page in pages) == answer
    assert max(len(json.dumps(page, ensure_ascii=False, separators=(",", ":")).encode()) for page in pages) <= 8000
    assert ("usage" in pages[0], len(endpoint.requests)) == (True, 1)
    assert "no page 99" in (await confer.error("job", job_id=pages[0]["job_id"], page=99))["content"]


async def test_a_client_that_takes_more_gets_larger_pages(connect, endpoint):
    endpoint.say("word " * 6000)
    async with connect("claude-code", CONFER_PAGE_CHARS="") as confer:
        assert "next_page" not in await confer("chat", prompt="?")


async def test_a_job_is_collected_although_the_store_is_down(connect, endpoint, tmp_path):
    gate = asyncio.Event()
    endpoint.say(Say("Not lost.", gate=gate))
    async with connect(CONFER_STORE=f"sqlite:///{tmp_path}") as confer:
        job = (await confer("chat", prompt="?", background=True))["job_id"]
        gate.set()

        assert (await confer("job", job_id=job))["content"] == "Not lost."


async def test_an_unknown_job_says_how_to_find_one(confer):
    assert "list" in (await confer.error("job", job_id="job_0"))["content"]
    assert "job_id" in (await confer.error("job", cancel=True))["content"]


async def test_claude_codes_own_time_limit_shortens_the_wait(connect, endpoint):
    endpoint.say(Say(gate=asyncio.Event()))
    async with connect("claude-code", CLAUDE_CODE_ENTRYPOINT="cli", MCP_TOOL_TIMEOUT="100") as confer:
        async with asyncio.timeout(30):
            assert (await confer("chat", prompt="?"))["status"] == "running"


async def test_a_token_that_only_reads_may_watch_a_job_but_not_cancel_it(environment, endpoint):
    endpoint.say(Say(gate=asyncio.Event()))
    async with team_server(environment | {"CONFER_DRAIN_SECONDS": "0"}) as team:
        async with team.connect() as writer:
            job = (await writer("chat", prompt="?", background=True))["job_id"]
        async with team.connect(await team.token(permissions=["read"])) as reader:
            assert (await reader.error("job", job_id=job, cancel=True))["code"] == "PERMISSION_DENIED"
            assert (await reader("job", job_id=job, wait_seconds=0))["status"] == "running"


async def test_cancelling_a_finished_job_says_so_and_keeps_its_warnings(confer, endpoint):
    endpoint.say(Say(finish="length"))
    job = (await confer("chat", prompt="?", background=True))["job_id"]
    (cut_off,) = (await confer("job", job_id=job))["warnings"]

    first, second = (await confer("job", job_id=job, cancel=True))["warnings"]

    assert first == cut_off and "nothing was cancelled" in second
