"""A budget holds whatever the models do, and takes no more from an answer than it must."""

import asyncio
import json
import signal
import time

import pytest

from tests.providers.vendors import as_ollama, catalogue, listing, only, refusal, warned
from tests.support.clients import server_process
from tests.support.endpoint import Say
from tests.support.team import team_server
from tests.support.wire_scripts import event, typed

PRICED = {"model_name": "paid", "context_window": 200_000, "input_price": 2, "output_price": 10}
CATALOGUES = {"openai": "OPENAI", "anthropic": "ANTHROPIC", "google": "GEMINI", "xai": "XAI"}
THOUGHT = "hmm " * 250
THINKING = {
    "xai": event({"choices": [{"delta": {"reasoning_content": THOUGHT}}]}),
    "openai": typed("response.reasoning_summary_text.delta", delta=THOUGHT),
    "anthropic": typed("content_block_delta", index=0, delta={"type": "thinking_delta", "thinking": THOUGHT}),
    "google": event({"candidates": [{"content": {"parts": [{"text": THOUGHT, "thought": True}]}}]}),
    "ollama": json.dumps({"message": {"thinking": THOUGHT}}) + "\n",
}


@pytest.fixture(params=THINKING)
def wire(request, environment, endpoint, tmp_path):
    """Makes the model `paid` the default, at a vendor that speaks each wire format in turn."""
    file = catalogue(tmp_path, PRICED | {"use_openai_response_api": request.param == "openai"})
    if request.param == "ollama":
        environment |= as_ollama(endpoint, "paid") | {"CUSTOM_MODELS_CONFIG_PATH": file}
    else:
        environment |= only(endpoint, request.param) | {f"{CATALOGUES[request.param]}_MODELS_CONFIG_PATH": file}
    environment["DEFAULT_MODEL"] = "paid"
    return request.param


def limit_of(request):
    fields = request.body | request.body.get("generationConfig", {}) | request.body.get("options", {})
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "num_predict")
    return next((fields[name] for name in names if name in fields), None)


class Biller:
    """A provider that writes long answers, keeps to the output limit, and adds up its own bill."""

    def __init__(self, tokens=19_000, bytes_per_token=4, **options):
        self.tokens = tokens
        self.bytes_per_token = bytes_per_token
        self.options = options
        self.usd = 0

    def __call__(self, request):
        written = min(self.tokens, limit_of(request) or self.tokens)
        read = len(json.dumps(request.body)) // self.bytes_per_token
        self.usd += (read * 2 + written * 10) / 1e6
        finish = "length" if written < self.tokens else "stop"
        return Say("abc " * written, **{"finish": finish, "usage": (read, written), "delay": 0.3} | self.options)


async def ask_at_once(count, *sessions, **arguments):
    calls = (sessions[n % len(sessions)].attempt("chat", **{"prompt": "?"} | arguments) for n in range(count))
    return [reply for reply, _ in await asyncio.gather(*calls)]


async def test_forty_long_answers_at_once_stay_within_the_budget(wire, connect, endpoint):
    endpoint.default = provider = Biller()
    async with connect(CONFER_DAILY_BUDGET_USD="1") as confer:
        replies = await ask_at_once(40, confer)

    assert 0.8 < provider.usd <= 1
    assert {reply.get("code") for reply in replies} == {None, "BUDGET_EXCEEDED"}
    for reply in (reply for reply in replies if "code" not in reply):
        assert warned(reply, "cut off by the daily budget") == (len(reply["content"]) < 4 * 19_000)


async def test_two_processes_with_panels_and_dense_prompts_stay_within_the_budget(spawn, endpoint):
    endpoint.default = provider = Biller(bytes_per_token=1)
    async with spawn(CONFER_DAILY_BUDGET_USD="2") as one, spawn(CONFER_DAILY_BUDGET_USD="2") as other:
        await ask_at_once(12, one, other, prompt="some words " * 4000, models=["alpha", "beta"])

    assert 1 < provider.usd <= 2.1


async def test_a_callers_own_limit_holds(environment, endpoint):
    endpoint.default = provider = Biller()
    async with team_server(environment) as team, team.connect(await team.token(daily_usd=0.4, concurrency=8)) as confer:
        await ask_at_once(8, confer)

    assert 0.3 < provider.usd <= 0.42


async def test_retries_and_fallbacks_of_broken_streams_stay_within_the_budget(connect, endpoint):
    endpoint.default = provider = Biller(finish=None)
    async with connect(CONFER_DAILY_BUDGET_USD="0.3", CONFER_RETRIES="5", CONFER_FALLBACK_MODELS="beta") as confer:
        await ask_at_once(3, confer)

    assert 0.1 < provider.usd <= 0.315


async def test_a_lone_call_under_a_roomy_budget_is_whole(wire, connect, endpoint):
    endpoint.default = Biller(tokens=30_000)
    async with connect(CONFER_DAILY_BUDGET_USD="20") as confer:
        reply = await confer("chat", prompt="?")

    assert (len(reply["content"]), reply.get("warnings")) == (120_000, None)


async def test_short_calls_wait_for_each_others_holds_and_are_not_refused(connect, endpoint):
    endpoint.default = Biller(tokens=20)
    async with connect(CONFER_DAILY_BUDGET_USD="1") as confer:
        replies = await ask_at_once(20, confer)

    assert [reply["content"] for reply in replies] == ["abc " * 20] * 20


async def test_a_server_that_ignores_the_limit_is_hung_up_on(connect, endpoint):
    endpoint.say(Say("Once upon a time", endless=event({"choices": [{"delta": {"content": "abc " * 100}}]})))
    async with connect(CONFER_DAILY_BUDGET_USD="0.2") as confer:
        reply = await confer("chat", prompt="?")
        await asyncio.wait_for(endpoint.last.abandoned.wait(), 10)

    assert reply["content"].startswith("Once upo") and warned(reply, "cut off by the daily budget")
    assert 0.04 < reply["usage"]["cost_usd"] < 0.2


async def test_an_answer_that_came_whole_past_the_limit_is_not_called_cut(wire, connect, endpoint):
    endpoint.say(Say("abc " * 12_000, usage=(100, 12_000)))
    async with connect(CONFER_DAILY_BUDGET_USD="0.2") as confer:
        reply = await confer("chat", prompt="?")

    assert (reply["usage"]["output_tokens"], reply.get("warnings")) == (12_000, None)


async def test_a_pause_before_the_end_of_such_an_answer_does_not_cut_it(connect, endpoint):
    usage = {"prompt_tokens": 100, "completion_tokens": 12_000}
    ending = event({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}) + "data: [DONE]\n\n"

    def pausing(_):
        gate = asyncio.Event()
        asyncio.get_running_loop().call_later(0.3, gate.set)
        return Say("abc " * 24_000, gate=gate, tail=ending)  # of which half is sent

    endpoint.default = pausing
    async with connect(CONFER_DAILY_BUDGET_USD="0.2") as confer:
        reply = await confer("chat", prompt="?")

    assert (reply["usage"]["output_tokens"], reply.get("warnings")) == (12_000, None)


async def test_endless_reasoning_is_stopped_and_counted(wire, connect, endpoint):
    endpoint.say(Say("", endless=THINKING[wire]))
    async with connect(CONFER_DAILY_BUDGET_USD="0.2") as confer:
        reply = await confer.error("chat", prompt="?")

    assert (reply["code"], "still thinking" in reply["content"]) == ("BUDGET_EXCEEDED", True)
    assert 0.04 < reply["usage"]["cost_usd"] < 0.2


async def test_reasoning_counts_in_a_broken_stream(wire, connect, endpoint):
    endpoint.say(Say("", tail=THINKING[wire] * 40, drop=True))
    async with connect() as confer:
        usage = (await confer.error("chat", prompt="?"))["usage"]

    assert usage["output_tokens"] >= 10_000 and usage["cost_usd"] >= 0.1


async def test_reasoning_counts_in_a_cancelled_call(confer, command, endpoint):
    endpoint.say(Say("", endless=event({"choices": [{"delta": {"reasoning": THOUGHT}}]})))
    job = (await confer("chat", prompt="?", background=True))["job_id"]
    async with asyncio.timeout(60):
        while (await command("usage", "--json")).json["total"]["output_tokens"] < 10_000:
            pass

    assert (await confer("job", job_id=job, cancel=True))["usage"]["cost_usd"] > 0.1


async def test_a_refused_limit_is_renamed_and_never_given_up_for_later_calls(connect, endpoint):
    endpoint.say(refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."), "One.")
    endpoint.say(refusal(400, "max_completion_tokens is too large: this model writes at most 4096"), "Two.", "Three.")
    async with connect(CONFER_DAILY_BUDGET_USD="1") as confer:
        for _ in range(3):
            await confer("chat", prompt="?")

    assert ["max_completion_tokens" in each.body for each in endpoint.requests] == [False, True, True, False, True]


async def test_a_paid_model_of_unknown_price_is_refused_with_the_remedy(connect, endpoint):
    async with connect(**only(endpoint, "openai"), CONFER_DAILY_BUDGET_USD="5") as confer:
        reply = await confer.error("chat", prompt="?", model="gpt-99")

    assert "`input_price`" in reply["content"] and "OPENAI_MODELS_CONFIG_PATH" in reply["content"]
    assert endpoint.requests == []


async def test_a_price_that_only_the_vendors_list_has_is_fetched(connect, endpoint):
    endpoint.pages["/v1/models"] = listing({"id": "acme/one", "pricing": {"prompt": "2e-6", "completion": "1e-5"}})
    async with connect(**only(endpoint, "openrouter"), CONFER_DAILY_BUDGET_USD="1") as confer:
        await confer("chat", prompt="?", model="openrouter/acme/one")

    assert 4000 < limit_of(endpoint.last) < 50_000


async def test_a_local_model_needs_no_price_and_no_money(connect):
    async with connect(CONFER_DAILY_BUDGET_USD="0") as confer:
        assert "warnings" not in await confer("chat", prompt="?", model="tiny")


async def test_a_paid_fallback_counts_although_the_local_attempt_before_it_has_no_price(connect, endpoint):
    endpoint.say(Say(drop=True), model="tiny")
    endpoint.say(Say(usage=(0, 9000)), model="beta")
    async with connect(CONFER_DAILY_BUDGET_USD="0.1", CONFER_FALLBACK_MODELS="beta") as confer:
        await confer("chat", prompt="?", model="tiny")

        assert (await confer.error("chat", prompt="?"))["code"] == "BUDGET_EXCEEDED"


async def test_a_process_that_dies_at_once_frees_its_hold_at_once(spawn, connect, endpoint):
    endpoint.say(Say("", gate=asyncio.Event()))
    async with spawn(CONFER_DAILY_BUDGET_USD="0.06") as doomed, connect(CONFER_DAILY_BUDGET_USD="0.06") as other:
        await doomed("chat", prompt="?", background=True)
        await endpoint.arrivals(1)
        process = server_process()
        process.kill()
        await asyncio.to_thread(process.wait)

        await other("chat", prompt="Free again")


async def test_a_suspended_process_keeps_its_hold_and_its_job(spawn, connect, endpoint, an_hour_later):
    gate = asyncio.Event()
    endpoint.say(Say("Slept well.", gate=gate))
    async with spawn(CONFER_DAILY_BUDGET_USD="0.06") as sleeper, connect(CONFER_DAILY_BUDGET_USD="0.06") as other:
        job = (await sleeper("chat", prompt="?", background=True))["job_id"]
        await endpoint.arrivals(1)
        process = server_process()
        process.send_signal(signal.SIGSTOP)
        an_hour_later()
        try:
            looked = await other("job", job_id=job, wait_seconds=0)
            refused = await other.error("chat", prompt="Held")
        finally:
            process.send_signal(signal.SIGCONT)
        gate.set()

        assert (looked["status"], refused["code"]) == ("running", "BUDGET_EXCEEDED")
        assert (await other("job", job_id=job))["content"] == "Slept well."


async def test_a_job_is_not_lost_to_its_own_process_after_a_sleep(confer, endpoint, an_hour_later):
    endpoint.say(Say(gate=asyncio.Event()))
    job = (await confer("chat", prompt="?", background=True))["job_id"]

    an_hour_later()

    assert (await confer("job", job_id=job, wait_seconds=0))["status"] == "running"


@pytest.fixture
def an_hour_later(monkeypatch):
    """Moves this process's wall clock on, as a laptop's is when it wakes."""
    now = time.time
    return lambda: monkeypatch.setattr(time, "time", lambda: now() + 3600)
