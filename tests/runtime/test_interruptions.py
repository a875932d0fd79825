"""Calls that end early: what was paid for is kept, and what was sent is recorded."""

import asyncio

from tests.support.endpoint import Say

NEED = {"summary": "The fault is probably in the helper.", "findings": [], "need": ["helper.py"]}


async def test_a_cancelled_panel_keeps_finished_answers_and_reports_its_files(confer, endpoint, repo):
    file = repo.write("a.py", "x = 1\n")
    endpoint.say("Worth keeping.", model="alpha")
    for slow in ("beta", "gamma"):
        endpoint.say(Say("Never finished", gate=asyncio.Event()), model=slow)
    job = await confer("chat", prompt="?", files=[file], models=["alpha", "beta", "gamma"], background=True)
    await endpoint.arrivals(3)
    async with asyncio.timeout(30):
        while not any("content" in m for m in (await confer("job", job_id=job["job_id"], wait_seconds=0.3))["members"]):
            pass

    cancelled = await confer("job", job_id=job["job_id"], cancel=True)
    await confer("chat", prompt="Go on", continuation_id=job["continuation_id"])

    assert (cancelled["files"]["sent"], cancelled["usage"]["estimated"]) == (1, True)
    assert "Worth keeping." in endpoint.last.text and "Never fin" not in endpoint.last.text


async def test_a_cancelled_fallback_is_charged_at_its_own_price(connect, endpoint):
    endpoint.say(Say(status=500), model="tiny")
    endpoint.say(Say(gate=asyncio.Event()), model="beta")
    async with connect(CONFER_FALLBACK_MODELS="beta") as confer:
        job = await confer("chat", prompt="?", model="tiny", background=True)
        await endpoint.arrivals(2)

        assert (await confer("job", job_id=job["job_id"], cancel=True))["usage"]["cost_usd"] > 0


async def test_a_failed_later_round_keeps_the_earlier_answer_and_discloses_the_code(confer, endpoint, repo):
    file, helper = repo.write("a.py", "x = 1\n"), repo.write("helper.py", "y = 2\n")
    endpoint.say(NEED, Say(status=500))

    reply = await confer("chat", prompt="?", files=[file])

    assert (reply["status"], reply["files"]["added"]) == ("needs_files", [helper])
    assert NEED["summary"] in reply["content"] and "could not be asked again" in reply["warnings"][0]


async def test_a_later_round_is_held_against_the_budget_with_what_the_first_spent(connect, endpoint, repo):
    file = repo.write("a.py", "x = 1\n")
    repo.write("helper.py", "y = 2\n")
    endpoint.say(Say('{"need": ["helper.py"]}', usage=(0, 9000)))
    async with connect(CONFER_DAILY_BUDGET_USD="0.1") as confer:
        reply = await confer("chat", prompt="?", files=[file])

    assert (reply["status"], reply["files"], len(endpoint.requests)) == ("needs_files", {"sent": 1}, 1)
    assert "daily budget" in reply["warnings"][0]


async def test_a_fallback_is_held_against_the_budget(connect, endpoint):
    endpoint.say(Say(status=500), model="tiny")
    async with connect(CONFER_FALLBACK_MODELS="beta", CONFER_DAILY_BUDGET_USD="0.01") as confer:
        reply = await confer.error("chat", prompt="?", model="tiny")

    assert ("daily budget" in reply["content"], len(endpoint.requests)) == (True, 1)


async def test_a_panel_that_fails_for_one_reason_gives_that_reasons_code(confer, repo):
    file = repo.write("a.py", "x = 1\n" * 9000)

    reply = await confer.error("chat", prompt="?", files=[file], models=["tiny", "tiny"], auto_context=False)

    assert reply["code"] == "FILES_TOO_LARGE"
