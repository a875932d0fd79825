"""Retries, fallbacks, refits and dropped parameters."""

import asyncio
import time
from email.utils import formatdate

import pytest

from tests.providers.vendors import only, refusal, vendors, warned
from tests.support.endpoint import Say
from tests.support.programs import free_port

pytestmark = pytest.mark.quick

AT_ONCE = {"retry-after-ms": "1"}


def asked(endpoint):
    return [request.model for request in endpoint.requests]


async def test_passing_failures_are_retried_and_no_more_often_than_configured(connect, endpoint):
    async with connect(CONFER_RETRIES="6") as confer:
        endpoint.say(*(refusal(status, "Not now", AT_ONCE) for status in (402, 408, 409, 429, 500, 529)))
        assert "warnings" not in await confer("chat", prompt="Hello")
        assert len(endpoint.requests) == 7
        endpoint.default = refusal(503, "Not now", AT_ONCE)
        assert "HTTP 503: Not now" in (await confer.error("chat", prompt="Hello"))["content"]
        assert len(endpoint.requests) == 14


@pytest.mark.parametrize(
    ("vendor", "say"),
    [
        ("openai", refusal(429, "Slow down", {"retry-after": "0.7"})),
        ("google", refusal(429, "Slow down", code=429, details=[{"@type": "RetryInfo", "retryDelay": "0.7s"}])),
    ],
)
async def test_the_wait_that_a_provider_asks_for_is_obeyed(connect, endpoint, vendor, say):
    times = []
    endpoint.say(*(lambda _, response=response: times.append(time.monotonic()) or response for response in (say, "Ok")))
    async with connect(**only(endpoint, vendor), CONFER_RETRIES="1") as confer:
        await confer("chat", prompt="Hello")
    assert times[1] - times[0] >= 0.7


async def test_final_failures_are_tried_once_and_name_their_remedy(connect, endpoint):
    daily = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}, {"retryDelay": "1s"}]
    cases = [
        ("gpt", refusal(429, "Pay up", type="insufficient_quota", code="credit_balance_exhausted"), "Add credit"),
        ("pro", refusal(429, "Quota", code=429, details=daily), "Add credit"),
        ("pro", refusal(400, "API key not valid", code=400), "Check GEMINI_API_KEY"),
        ("opus", refusal(400, "Your credit balance is too low"), "Add credit"),
        ("deepseek", refusal(402, "Insufficient credits"), "Add credit"),
        ("alpha", refusal(500, "image input is not supported - hint: provide the mmproj"), "does not take images"),
        ("alpha", refusal(429, "Slow down", {"retry-after": "900"}), "wait of 900 s"),
        (
            "alpha",
            refusal(429, "Slow down", {"retry-after": formatdate(time.time() + 9000, usegmt=True)}),
            "too long to hold",
        ),
        ("alpah", refusal(404, "model 'alpah' not found"), "Did you mean alpha"),
    ]
    async with connect(
        **vendors(endpoint, "openai", "google", "anthropic", "openrouter"), CONFER_RETRIES="3"
    ) as confer:
        for count, (model, say, remedy) in enumerate(cases, 1):
            endpoint.say(say)
            message = (await confer.error("chat", prompt="Hello", model=model))["content"]
            assert remedy in message
            assert len(endpoint.requests) == count


async def test_a_server_that_is_down_is_named_without_its_password(connect):
    address = f"127.0.0.1:{free_port()}"
    async with connect(CUSTOM_API_URL=f"http://me:pw@{address}/v1") as confer:
        message = (await confer.error("chat", prompt="Hello"))["content"]
    assert f"Cannot connect to http://{address}/v1" in message
    assert "CUSTOM_API_URL" in message


async def test_a_broken_attempt_is_disclosed_and_counted_when_a_retry_completes(connect, endpoint):
    endpoint.say(Say("x" * 600, drop=True), "The whole answer.")
    async with connect(CONFER_RETRIES="1") as confer:
        reply = await confer("chat", prompt="Hello")
    assert reply["content"] == "The whole answer."
    assert warned(reply, "may have been billed")
    assert reply["usage"]["output_tokens"] == 100 + 20
    assert reply["usage"]["estimated"]


async def test_text_from_a_broken_attempt_survives_a_retry_that_gives_none(connect, endpoint):
    endpoint.say(Say("Paid for. Lost part.", drop=True), refusal(500, "Down"))
    async with connect(CONFER_RETRIES="1") as confer:
        reply = await confer.error("chat", prompt="Hello")
    assert reply["partial"][0]["content"] == "Paid for. "
    assert reply["usage"]["cost_usd"] > 0


async def test_fallbacks_are_tried_in_order_and_disclosed(connect, endpoint):
    endpoint.say(refusal(500, "Down"), Say(""))
    fallbacks = "alpha, tiny, openai/gpt-5.5, beta, gamma"
    async with connect(CONFER_FALLBACK_MODELS=fallbacks, CUSTOM_ALLOWED_MODELS="alpha,beta,gamma") as confer:
        reply = await confer("chat", prompt="Hello")
    assert asked(endpoint) == ["alpha", "beta", "gamma"]
    assert reply["metadata"]["model_used"] == "gamma"
    for told in ("custom/gamma answered as a fallback", "Down", "CUSTOM_ALLOWED_MODELS", "OPENAI_API_KEY", "empty"):
        assert warned(reply, told)
    assert reply["usage"]["input_tokens"] == 200


async def test_when_every_fallback_fails_each_failure_is_named(connect, endpoint):
    endpoint.say(refusal(500, "First trouble"), refusal(500, "Second trouble"))
    async with connect(CONFER_FALLBACK_MODELS="beta") as confer:
        message = (await confer.error("chat", prompt="Hello"))["content"]
    assert "First trouble" in message
    assert "Second trouble" in message


async def test_a_local_model_does_not_fall_back_to_an_unlisted_cloud_one(connect, endpoint):
    endpoint.default = refusal(500, "Down")
    async with connect(**vendors(endpoint, "openai", "openrouter")) as confer:
        await confer.error("chat", prompt="Hello")
    assert asked(endpoint) == ["alpha"]


@pytest.fixture
def large_files(repo):
    return [repo.write(f"f{number}.py", f"value_{number} = 1\n" * 300) for number in range(12)]


@pytest.mark.parametrize(
    "overflow",
    [
        refusal(400, "request exceeds the available context size", type="exceed_context_size_error", n_ctx=8192),
        refusal(400, "This model's maximum context length is 8192 tokens. However, you requested 20000 tokens"),
        refusal(400, "prompt is too long: 30000 tokens > 8192 maximum"),
        refusal(400, "The input token count (20000) exceeds the maximum number of tokens allowed (8192)."),
    ],
    ids=["llama.cpp", "OpenAI", "Anthropic", "Gemini"],
)
async def test_an_overflow_is_refitted_and_its_window_remembered(confer, endpoint, large_files, overflow):
    endpoint.say(overflow)
    reply = await confer("chat", prompt="Hello", files=large_files)
    assert warned(reply, "refitted")
    assert 0 < reply["files"]["sent"] < 12
    assert reply["files"]["sent"] + len(reply["files"]["omitted"]) == 12
    assert not warned(await confer("chat", prompt="Hello", files=large_files), "refitted")
    assert [len(request.text) > 8192 * 3 for request in endpoint.requests] == [True, False, False]


async def test_an_overflow_is_refitted_only_once(confer, endpoint, large_files):
    endpoint.default = refusal(400, "Too much", code="context_length_exceeded")
    reply = await confer.error("chat", prompt="Hello", files=large_files)
    assert "too long for custom/alpha" in reply["content"]
    first, second = endpoint.requests
    assert len(second.text) <= len(first.text) / 2


async def test_a_prompt_that_cannot_shrink_is_not_sent_again(confer, endpoint):
    endpoint.default = refusal(400, "Too much", code="context_length_exceeded")
    assert "too long" in (await confer.error("chat", prompt="word " * 3000))["content"]
    assert len(endpoint.requests) == 1


async def test_a_prompt_that_was_silently_cut_is_refitted(confer, endpoint, large_files):
    endpoint.say(Say("An answer to part of it.", usage=(8000, 5)), "An answer to all of it.")
    reply = await confer("chat", prompt="Hello", files=large_files, model="tiny")
    assert reply["content"] == "An answer to all of it."
    assert warned(reply, "refitted")


@pytest.mark.parametrize(
    ("field", "message", "named"),
    [
        ("temperature", "Unsupported value: 'temperature'", "temperature"),
        ("reasoning_effort", '"alpha" does not support thinking', "thinking_mode"),
        ("response_format", "This response_format type is unavailable now", "structured output"),
        ("stream_options", "Extra inputs are not permitted: stream_options", "usage reporting"),
    ],
)
async def test_a_refused_parameter_is_dropped_remembered_and_disclosed(confer, endpoint, repo, field, message, named):
    endpoint.default = lambda request: refusal(400, message) if field in request.body else "Fine."
    arguments = {"prompt": "Review", "files": [repo.write("a.py", "x = 1\n")], "thinking_mode": "low", "temperature": 0}
    for _ in range(2):
        assert warned(await confer("codereview", **arguments), f"refused {named}")
    first, second, third = (set(request.body) for request in endpoint.requests)
    assert second == third == first - {field}


async def test_a_refused_effort_steps_down_and_leaves_the_other_levels_alone(connect, endpoint):
    def answer(request):
        known = request.body["reasoning"]["effort"] in ("low", "high")
        return "Fine." if known else refusal(400, "Unsupported value", param="reasoning.effort")

    endpoint.default = answer
    async with connect(**only(endpoint, "openai")) as confer:
        replies = [await confer("chat", prompt="Hi", thinking_mode=mode) for mode in ("max", "max", "low")]
    assert [r.body["reasoning"]["effort"] for r in endpoint.requests] == ["max", "xhigh", "high", "high", "low"]
    assert [warned(reply, "it became high") for reply in replies] == [True, True, False]


async def test_a_parameter_is_not_given_up_when_dropping_it_did_not_help(confer, endpoint):
    endpoint.say(refusal(400, "temperature is odd"), refusal(400, "temperature is odd"))
    await confer.error("chat", prompt="Hello", temperature=0.5)
    await confer("chat", prompt="Hello", temperature=0.5)
    assert ["temperature" in request.body for request in endpoint.requests] == [True, False, True]


async def test_many_calls_are_upstream_at_the_same_time(connect, endpoint):
    gate = asyncio.Event()
    endpoint.default = Say(gate=gate)
    async with connect(CONFER_STORE="memory://") as confer:
        calls = asyncio.gather(*(confer("chat", prompt=f"Question {number}") for number in range(120)))
        await endpoint.arrivals(120, timeout=120)
        gate.set()
        assert len(await calls) == 120
