"""How an answer ended, who gave it, and what it cost."""

import json

import pytest

from tests.providers.vendors import only, warned
from tests.support.endpoint import Say
from tests.support.wire_scripts import event, typed


def ending(finish="stop", **fields):
    return Say(tail=event({"choices": [{"delta": {}, "finish_reason": finish}], **fields}))


@pytest.mark.parametrize("wire", ["chat", "responses", "ollama"])
async def test_no_unknown_ending_passes_for_a_whole_answer(over, endpoint, wire):
    async with over(wire) as confer:
        for finish in ("model_context_window_exceeded", "tool_calls", "repetition", "never_heard_of"):
            endpoint.say(Say("Half a sent", finish=finish))
            assert warned(await confer("chat", prompt="Hello"), f"cut off before its end ({finish})")
        for finish, told in (("sensitive", "withheld"), ("SAFETY", "withheld"), ("network_error", "Retry")):
            endpoint.say(Say("Half a sent", finish=finish))
            reply = await confer.error("chat", prompt="Hello")
            assert finish in reply["content"]
            assert told in reply["content"]
            assert reply["partial"][0]["content"] == "Half a sent"


async def test_an_ending_is_seen_through_what_looks_like_success(over, endpoint):
    hidden = {"delta": {}, "finish_reason": "stop", "native_finish_reason": "network_error"}
    endpoint.say(Say(tail=event({"choices": [hidden]})), "Whole.")
    async with over("chat", CONFER_RETRIES="1") as confer:
        assert (await confer("chat", prompt="Hello"))["content"] == "Whole."
    endpoint.say(Say(tail=typed("response.completed", response={"status": "cancelled"})))
    endpoint.say(Say(tail=typed("response.incomplete", response={})))
    async with over("responses") as confer:
        assert warned(await confer("chat", prompt="Hello"), "cut off before its end (cancelled)")
        assert warned(await confer("chat", prompt="Hello"), "cut off")


@pytest.mark.parametrize(
    ("wire", "tail"),
    [
        ("chat", ending(model="other-1").tail),
        ("responses", typed("response.completed", response={"model": "other-1"})),
        (
            "anthropic",
            typed("message_start", message={"model": "other-1"})
            + typed("message_delta", delta={"stop_reason": "end_turn"}),
        ),
        ("gemini", event({"candidates": [{"finishReason": "STOP"}], "modelVersion": "other-1"})),
        ("ollama", json.dumps({"done": True, "model": "other-1"})),
    ],
    ids=lambda value: value[:9],
)
async def test_another_model_that_answers_is_named(over, endpoint, wire, tail):
    endpoint.say(Say(tail=tail))
    async with over(wire) as confer:
        assert warned(await confer("chat", prompt="Hello"), "the server answered as 'other-1'")


async def test_another_spelling_is_the_same_model_and_another_size_is_not(confer, endpoint):
    for asked, served, differs in (
        ("gpt-5.5", "gpt-5.5-2026-04-23", False),
        ("claude-haiku-4-5", "anthropic/claude-haiku-4.5-20251001", False),
        ("qwen3", "qwen3:latest", False),
        ("coder", "/models/Coder.gguf", False),
        ("maker/big:free", "maker/big", False),
        ("gpt-5.4", "gpt-5.4-mini-2026-03-17", True),
        ("qwen3:32b", "qwen3:8b", True),
        ("claude-opus-5-6", "claude-opus-5", True),
    ):
        endpoint.say(ending(model=served))
        assert warned(await confer("chat", prompt="Hi", model=f"custom/{asked}"), "answered as") == differs, asked


async def test_the_cost_is_xais_own_or_else_that_of_the_model_that_answered(over, endpoint):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    endpoint.say(ending(usage=usage | {"cost_in_usd_ticks": 37_756_000}), ending(usage=usage, model="grok-4.3"))
    async with over("chat") as confer:
        costs = [(await confer("chat", prompt="Hello"))["usage"]["cost_usd"] for _ in range(2)]
    assert costs == pytest.approx([0.0037756, (1000 * 1.25 + 100 * 2.5) / 1e6], abs=1e-6)


async def test_an_azure_deployment_is_expected_to_answer_as_its_model(connect, endpoint):
    endpoint.default = ending(model="gpt-5.4-mini")
    async with connect(**only(endpoint, "azure")) as confer:
        assert not warned(await confer("chat", prompt="Hello", model="azure/production"), "answered as")
        assert warned(await confer("chat", prompt="Hello", model="azure/gpt-5.5"), "answered as")


def paused(text):
    candidate = {"content": {"parts": [{"text": text}]}, "finishReason": "CONTINUATION", "continuationToken": "R28="}
    usage = {"promptTokenCount": 100, "thoughtsTokenCount": 65_536}
    return Say("", tail=event({"candidates": [candidate], "usageMetadata": usage}))


async def test_gemini_goes_on_past_one_requests_limit_and_every_request_is_paid_for(over, endpoint):
    endpoint.say(paused("It is "), Say("right.", usage=(65_636, 10)))
    async with over("gemini") as confer:
        reply = await confer("chat", prompt="Hello")
        first, second = (request.body for request in endpoint.requests)
        assert (reply["content"], reply.get("warnings")) == ("It is right.", None)
        assert first["generationConfig"]["maxOutputTokens"] == 262_144
        assert ("R28=" in json.dumps(first), "R28=" in json.dumps(second)) == (False, True)
        assert reply["usage"]["cost_usd"] == pytest.approx((65_736 * 4 + 65_546 * 20) / 1e6)

        endpoint.default = paused("On ")
        assert warned(await confer("chat", prompt="Hello"), "cut off")
        assert len(endpoint.requests) == 2 + 4


async def test_gemini_keeps_to_one_request_under_a_budget_that_limits_the_answer(over, endpoint):
    endpoint.default = paused("On ")
    async with over("gemini", CONFER_DAILY_BUDGET_USD="10") as confer:
        assert warned(await confer("chat", prompt="Hello"), "cut off")
    assert len(endpoint.requests) == 1
