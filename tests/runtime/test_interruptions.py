"""Calls that end early: what was paid for is kept, and what was sent is recorded."""

import asyncio
import re

import pytest

from tests.support.endpoint import Say

NEED = {"summary": "The fault is probably in the helper.", "findings": [], "need": ["helper.py"]}


async def until_answered(confer, job):
    async with asyncio.timeout(30):
        while not any("content" in m for m in (await confer("job", job_id=job["job_id"], wait_seconds=0.3))["members"]):
            pass


async def test_a_cancelled_panel_keeps_finished_answers_and_reports_its_files(confer, endpoint, repo):
    file = repo.write("a.py", "x = 1\n")
    endpoint.say("Worth keeping.", model="alpha")
    for slow in ("beta", "gamma"):
        endpoint.say(Say("Never finished", gate=asyncio.Event()), model=slow)
    job = await confer("chat", prompt="?", files=[file], models=["alpha", "beta", "gamma"], background=True)
    await endpoint.arrivals(3)
    await until_answered(confer, job)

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


@pytest.mark.parametrize("arguments", [{"model": "nonesuch"}, {"files": ["/absent.py"]}, {"dry_run": True}])
async def test_a_job_that_asks_no_model_leaves_no_thread(connect, arguments):
    async with connect(CONFER_TOOLSETS="all", CUSTOM_ALLOWED_MODELS="alpha") as confer:
        reply, _ = await confer.attempt("chat", prompt="?", background=True, **arguments)
        if "job_id" in reply:
            reply, _ = await confer.attempt("job", job_id=reply["job_id"])

        assert "continuation_id" not in reply
        assert not (await confer("list_sessions")).get("sessions")


async def test_a_failed_question_stays_with_its_files_and_its_model(confer, endpoint, repo):
    endpoint.say(Say(status=500))
    failed = await confer.error("chat", prompt="Why is x odd?", files=[repo.write("a.py", "x = 1\n")], model="beta")

    await confer("chat", prompt="go on", continuation_id=failed["continuation_id"])

    assert endpoint.last.model == "beta"
    assert re.search(r"x = 1.*Why is x odd\?.*no answer.*go on", endpoint.last.question, re.DOTALL)


async def test_a_cancelled_review_stays_with_its_panel(confer, endpoint, repo):
    endpoint.say(Say(gate=asyncio.Event()), Say(gate=asyncio.Event()))
    endpoint.default = Say('{"summary": "Sound.", "findings": []}')
    files = [repo.write("a.py", "x = 1\n")]
    job = await confer("codereview", prompt="Is x safe?", files=files, models=["beta", "gamma"], background=True)
    await endpoint.arrivals(2)
    cancelled = await confer("job", job_id=job["job_id"], cancel=True)

    reply = await confer("codereview", prompt="go on", continuation_id=cancelled["continuation_id"])

    assert ({request.model for request in endpoint.requests[2:]}, "incomplete" in reply) == ({"beta", "gamma"}, False)
    assert "Is x safe?" in endpoint.last.text and "x = 1" in endpoint.last.text


async def test_retries_neither_fill_the_thread_nor_repeat_the_question(connect, endpoint, repo):
    endpoint.say(*[Say(status=500)] * 4)
    asked = {"prompt": "Why is x odd?", "files": [repo.write("a.py", "x = 1\n")]}
    async with connect(MAX_CONVERSATION_TURNS="4") as confer:
        asked["continuation_id"] = (await confer.error("chat", **asked))["continuation_id"]
        for _ in range(3):
            await confer.error("chat", **asked)
        await confer("chat", **asked)

    assert endpoint.last.messages == endpoint.requests[0].messages


async def test_a_workflow_whose_last_step_failed_can_be_finished_again(confer, endpoint, repo):
    endpoint.say(Say(status=500))
    file = repo.write("a.py", "x = 1\n")
    first = await confer("debug", prompt="It crashes", findings="x is odd", files=[file], next_step_required=True)
    await confer.error("debug", continuation_id=first["continuation_id"])

    await confer("debug", continuation_id=first["continuation_id"])

    assert endpoint.last.messages == endpoint.requests[0].messages


async def test_a_cancelled_consensus_keeps_its_tally(confer, endpoint):
    endpoint.say("Ship it.\n\nPOSITION: for", model="alpha")
    endpoint.say(Say(gate=asyncio.Event()), model="beta")
    job = await confer("consensus", prompt="Ship?", models=["alpha", "beta"], background=True)
    await until_answered(confer, job)

    cancelled = await confer("job", job_id=job["job_id"], cancel=True)

    assert (cancelled["tally"], cancelled["continuation_id"]) == ({"for": 1}, job["continuation_id"])
