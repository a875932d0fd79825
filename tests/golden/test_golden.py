"""Whole prompts, replies and stored turns of typical calls, compared with recorded ones.

After a change that is meant to alter them, run `pytest tests/golden --update-golden` and read the diff.
"""

import asyncio
import json
import re
from pathlib import Path

import pytest

from storage.backends import open_store
from systemprompts.bundled import bundled, names
from tests.support.endpoint import Say
from tests.support.programs import posix_only

pytestmark = [pytest.mark.quick, posix_only]  # the records hold paths

CART = "def total(prices):\n    return sum(prices)\n\n\ndef mean(prices):\n    return total(prices) / len(prices)\n"
FAULT = {"file": "cart.py", "line": 1, "quote": "total(prices) / len(prices)", "kind": "empty_or_zero"}
FAULT |= {"severity": "high", "title": "Division by zero", "detail": "An empty cart fails.", "fix": "Return 0."}
INVENTED = {"file": "cart.py", "line": 9, "quote": "launch(missiles)", "severity": "low", "title": "Invented"}
VARYING = {
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}": "THREAD",
    r"\b(run|job)_[0-9a-f]{20}": r"\1_ID",
    r'"home": "[^"]*"': '"home": "HOME"',
    r"\(\d+ s\)": "(N s)",
    r"\b[0-9a-f]{40}\b": "COMMIT",
    r"127\.0\.0\.1:\d+": "ENDPOINT",
}


def review(*findings):
    return {"summary": "Looked.", "findings": list(findings)}


@pytest.fixture
def shop(repo):
    """A project with a rule, a caller, a secret and an uncommitted change."""
    repo.write("AGENTS.md", "# Rules\n\nEvery function on prices must handle an empty cart.\n")
    repo.write("cart.py", CART.partition("\n\n\n")[0] + "\n")
    repo.write("report.py", "from cart import mean\n\n\ndef report(prices):\n    return f'{mean(prices)}'\n")
    repo.write("tax.txt", "The rate is 20%.\n")
    repo.commit()
    repo.write("cart.py", CART)
    repo.write("settings.py", 'DB_PASSWORD = "Tr0ub4dor3xQ9"\n')
    repo.write("logo.png", b"\x89PNG\0\1\2")
    return repo


@pytest.fixture
def check(request, endpoint, environment, tmp_path):
    """Compare the replies, all that the models were sent, and the thread in the store with this test's record."""
    environment["CONFER_STORE"] = f"sqlite:///{tmp_path / 'store.db'}"
    record = Path(__file__).with_name(f"{request.node.name.removeprefix('test_')}.json")

    async def compare(*replies):
        store = open_store(environment["CONFER_STORE"], {})
        turns = [entry.value for log in await store.logs("thread/") for entry in await store.read(log.name)]
        await store.aclose()
        stored = [{key: value for key, value in turn.items() if key not in ("at", "created_at")} for turn in turns]
        prompts = [_prompt(sent) for sent in sorted(endpoint.requests, key=lambda sent: sent.model)]
        text = json.dumps({"replies": replies, "prompts": prompts, "stored": stored}, indent=1, sort_keys=True)
        text = text.replace(str(tmp_path), "/TMP")
        for pattern, stand_in in VARYING.items():
            text = re.sub(pattern, stand_in, text)
        if request.config.getoption("--update-golden"):
            record.write_text(text + "\n", encoding="utf-8")
        assert json.loads(text) == json.loads(record.read_text(encoding="utf-8"))

    return compare


def _prompt(sent):
    """A request, with each part of the system prompt shortened to its name."""
    system = sent.system
    for name in names():
        system = system.replace(bundled(name).text, f"<{name}>")
    messages = [[role, *text.split("\n")] for role, text in sent.messages[1:]]
    return {"model": sent.model, "system": system, "messages": messages, "schema": "response_format" in sent.body}


async def test_chat(check, connect, endpoint, shop):
    endpoint.say("It sums.", {"need": ["tax.txt"]}, "Add 20%.")
    async with connect() as confer:
        first = await confer("chat", prompt="What does it do?", files=[f"{shop}/cart.py", f"{shop}/absent.py"])
        shop.write("cart.py", CART + "# edited\n")
        second = await confer("chat", prompt="And tax?", continuation_id=first["continuation_id"])
    await check(first, second)


async def test_review(check, connect, endpoint, shop):
    endpoint.say(review(FAULT, INVENTED), review())
    async with connect() as confer:
        first = await confer("precommit", path=str(shop), prompt="Add the mean price.", findings="I think it is fine.")
        shop.write("cart.py", CART.replace("/ len(prices)", "/ max(len(prices), 1)"))
        second = await confer("precommit", continuation_id=first["continuation_id"])
    await check(first, second)


async def test_panel(check, connect, endpoint, shop):
    endpoint.say(review(FAULT, INVENTED), model="alpha")
    endpoint.say(
        review(FAULT), {"verdicts": [{"id": 1, "verdict": "refuted", "reason": "No such line."}]}, model="beta"
    )
    endpoint.say(Say(status=400), model="gamma")
    async with connect() as confer:
        panel = ["alpha", "beta", "gamma"]
        reply = await confer("codereview", files=[f"{shop}/cart.py"], models=panel, cross_check=True)
    await check(reply)


async def test_consensus(check, connect, endpoint):
    endpoint.say("Do it.\nPOSITION: for", model="alpha")
    endpoint.say("Wait.\nPOSITION: against", model="beta")
    endpoint.say("They differ.", model="gamma")
    async with connect() as confer:
        asked = {"step": "Move to Postgres?", "models": ["alpha:for", "beta"], "total_steps": 2, "findings": "Unsure."}
        first = await confer("consensus", **asked, step_number=1, judge="gamma")
        second = await confer("consensus", **asked, step_number=2)
    await check(first, second)


async def test_steps(check, connect, endpoint, shop):
    endpoint.say(review(FAULT))
    async with connect() as confer:
        step = {"total_steps": 2, "relevant_files": [f"{shop}/cart.py"], "auto_context": False}
        first = await confer("debug", step="It crashes.", step_number=1, next_step_required=True, **step)
        thread = {"continuation_id": first["continuation_id"]}
        second = await confer("debug", step="Read it.", findings="In mean.", step_number=2, **step, **thread)
        plan = await confer("planner", step="Guard it.", step_number=1, total_steps=1, **thread)
    await check(first, second, plan)


async def test_dry_run(check, connect, shop):
    async with connect() as confer:
        reply = await confer("precommit", path=str(shop), models=["alpha", "beta"], dry_run=True, cross_check=True)
    # The estimate counts the characters of the temporary folder's name.
    estimates = [reply["estimate"], *reply["estimate"]["models"]]
    assert all(0.01 < each.pop("cost_usd") < 0.2 and 1000 < each.pop("input_tokens") < 9000 for each in estimates)
    await check(reply)


async def test_cancellation(check, connect, endpoint):
    endpoint.say("A whole answer.", model="alpha")
    endpoint.say(Say("Half an answer, and the rest.", gate=asyncio.Event()), model="beta")
    async with connect() as confer:
        job = {"job_id": (await confer("chat", prompt="Why?", models=["alpha", "beta"], background=True))["job_id"]}
        states = []
        while states != ["done", "answering"]:
            states = [member["status"] for member in (await confer("job", **job, wait_seconds=0.5))["members"]]
        reply = await confer("job", **job, cancel=True)
    assert reply.pop("usage")["estimated"]  # from the length of the system prompt
    await check(reply)
