"""The stages as a tool uses them."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

import pytest

from conf.settings import load_settings
from consultation.log import CallLog
from conversation.caller import Caller
from runtime.envelope import envelope
from tests.support.endpoint import Say
from tools.arguments import ModelRequest
from tools.base import consultant_for
from tools.call import Call
from tools.questions import question_from
from tools.services import Services

pytestmark = pytest.mark.quick


async def test_two_consultations_of_one_model_in_one_call_keep_their_own_results(environment, endpoint, repo):
    files = {name: repo.write(f"{name}.py", f"{name} = 1\n") for name in ("left", "right")}
    both_asked = asyncio.Event()
    endpoint.default = lambda sent: Say("Saw left." if "left = 1" in sent.question else "Saw right.", gate=both_asked)
    async with aclosing(Services(load_settings(environment | {"CONFER_DAILY_BUDGET_USD": "100"}))) as services:
        caller = Caller("tool")
        log = CallLog("parts", caller.name)
        log.attach(services.threads.new(caller))
        consultant = consultant_for(Call(caller, services, log.warn, log.begin_stage), log)
        question = await question_from(ModelRequest(prompt="What is it?", auto_context=False), consultant, ["chat"])

        async def consult(file):
            prepared = await consultant.prepare(replace(question, files=[file]))
            return await consultant.ask(await consultant.plan(prepared))

        asking = asyncio.gather(*map(consult, files.values()))
        await endpoint.arrivals(2)
        both_asked.set()
        results = await asking

    assert [result.answers[0].text for result in results] == ["Saw left.", "Saw right."]
    assert [result.context.subject.paths for result in results] == [{file} for file in files.values()]
    assert sorted(member["content"] for member in log.progress.snapshot()) == ["Saw left.", "Saw right."]
    reply = envelope(log, {}, ())
    assert (reply["files"], reply["usage"]["input_tokens"], reply["metadata"]["model_calls"]) == ({"sent": 2}, 200, 2)
