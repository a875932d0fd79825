"""Each wire format through its real SDK: requests, endings, errors and cancellation."""

import asyncio
import json

import pytest
from PIL import Image

from tests.providers.vendors import WIRES, every_wire, refusal, warned
from tests.support.endpoint import Say
from tests.support.wire_scripts import event, typed

pytestmark = pytest.mark.quick


@every_wire
async def test_a_thread_goes_as_real_turns_and_only_the_answer_comes_back(over, endpoint, wire):
    endpoint.say("First answer.", "Second answer.")
    async with over(wire) as confer:
        first = await confer("chat", prompt="First question?")
        second = await confer("chat", prompt="Second question?", continuation_id=first["continuation_id"])
    assert (first["content"], second["content"]) == ("First answer.", "Second answer.")
    assert "warnings" not in second
    body = endpoint.last.body
    turns = [turn for turn in body.get("messages") or body.get("input") or body["contents"] if turn["role"] != "system"]
    assert [turn["role"] for turn in turns] == ["user", "model" if wire == "gemini" else "assistant", "user"]
    assert "First answer." in json.dumps(turns[1])
    settings = json.dumps(
        {name: value for name, value in body.items() if "nstruction" not in name and name != "system"}
    )
    assert not [word for word in ('"temperature"', "effort", '"think') if word in settings]


@pytest.mark.parametrize(
    ("wire", "prices"),
    [("chat", (2, 0.5, 6)), ("responses", (2, 0.1, 10)), ("anthropic", (4, 0.2, 20)), ("gemini", (4, 0.2, 20))],
)
async def test_usage_counts_cached_and_reasoning_tokens_at_their_prices(over, endpoint, wire, prices):
    endpoint.say(Say(usage=(1000, 300), cached=800, reasoning=200))
    async with over(wire) as confer:
        usage = (await confer("chat", prompt="Hello"))["usage"]
    cost = (200 * prices[0] + 800 * prices[1] + 300 * prices[2]) / 1e6
    figures = {"input_tokens": 1000, "output_tokens": 300, "cached_tokens": 800, "reasoning_tokens": 200}
    assert usage == figures | {"cost_usd": pytest.approx(cost)}


def ending_with(usage):
    return Say(tail=event({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}))


@pytest.mark.parametrize(
    ("wire", "say", "expected"),
    [
        (
            "chat",
            ending_with(
                {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45}
                | {"completion_tokens_details": {"reasoning_tokens": 30}}
            ),
            {"output_tokens": 35},
        ),
        ("chat", ending_with({"prompt_tokens": 10, "completion_tokens": 5, "cost": 0.25}), {"cost_usd": 0.25}),
        (
            "chat",
            ending_with({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}),
            {"cost_usd": 5.25},
        ),
        ("responses", Say(usage=(300_000, 1000)), {"cost_usd": 0.3 * 4 + 0.001 * 15}),
        (
            "anthropic",
            Say(
                tail=typed(
                    "message_delta",
                    delta={"stop_reason": "end_turn"},
                    usage={"cache_creation_input_tokens": 1000, "output_tokens": 0},
                )
            ),
            {"input_tokens": 1100, "cost_usd": (100 * 4 + 1000 * 5) / 1e6},
        ),
    ],
    ids=["reasoning outside the completion", "reported cost", "own key at a router", "long prompt", "cache writes"],
)
async def test_vendors_own_ways_of_billing_are_followed(over, endpoint, wire, say, expected):
    endpoint.say(say)
    async with over(wire) as confer:
        usage = (await confer("chat", prompt="Hello"))["usage"]
    assert {name: usage[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("wire", "expected"),
    [
        ("chat", '"image_url": {"url": "data:image/png;base64,iVBOR'),
        ("responses", '"type": "input_image", "image_url": "data:image/png;base64,iVBOR'),
        ("anthropic", '"media_type": "image/png", "data": "iVBOR'),
        ("gemini", '"data": "iVBOR'),
        ("ollama", '"images": ["iVBOR'),
    ],
)
async def test_images_are_sent_in_the_wires_own_form(over, endpoint, tmp_path, wire, expected):
    Image.new("RGB", (8, 8)).save(tmp_path / "shot.png")
    async with over(wire) as confer:
        await confer("chat", prompt="What is this?", images=[str(tmp_path / "shot.png")])
    assert expected in json.dumps(endpoint.last.body)


@pytest.mark.parametrize(
    ("wire", "path"),
    [
        ("chat", "response_format json_schema schema"),
        ("responses", "text format schema"),
        ("anthropic", "output_config format schema"),
        ("gemini", "generationConfig responseJsonSchema"),
        ("ollama", "format"),
    ],
)
async def test_a_review_asks_for_structured_output(over, endpoint, repo, wire, path):
    endpoint.default = {"summary": "Fine.", "findings": []}
    async with over(wire) as confer:
        await confer("codereview", prompt="Review", files=[repo.write("a.py", "x = 1\n")])
    schema = endpoint.last.body
    for name in path.split():
        schema = schema[name]
    assert "findings" in schema["properties"]


async def test_openai_is_told_not_to_store_the_request_and_gets_one_cache_key_for_a_thread(over, endpoint):
    async with over("responses") as confer:
        first = await confer("chat", prompt="One")
        await confer("chat", prompt="Two", continuation_id=first["continuation_id"])
    assert [request.body["store"] for request in endpoint.requests] == [False, False]
    assert len({request.body["prompt_cache_key"] for request in endpoint.requests}) == 1


async def test_anthropic_caches_the_system_prompt_and_the_history(over, endpoint):
    async with over("anthropic") as confer:
        first = await confer("chat", prompt="One")
        await confer("chat", prompt="Two", continuation_id=first["continuation_id"])
    body = endpoint.last.body
    blocks = [*body["system"], *(message["content"][-1] for message in body["messages"])]
    assert ["cache_control" in block for block in blocks] == [True, False, False, True]
    assert body["max_tokens"] == 128_000


@pytest.mark.parametrize(
    ("wire", "finish"),
    [
        *((wire, "length") for wire in WIRES),
        ("anthropic", "model_context_window_exceeded"),
        ("anthropic", "schema_enforcement_failed"),
        ("responses", "reasoning_deadline_exceeded"),
        ("gemini", "CONTINUATION"),
    ],
)
async def test_a_cut_off_answer_is_kept_with_a_warning(over, endpoint, wire, finish):
    endpoint.say(Say("Half an ans", finish=finish))
    async with over(wire) as confer:
        reply = await confer("chat", prompt="Hello")
    assert reply["content"] == "Half an ans"
    assert warned(reply, "cut off")
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    ("wire", "say", "reason"),
    [
        ("chat", Say(finish="content_filter"), "content_filter"),
        ("chat", Say(tail=event({"choices": [{"delta": {"refusal": "No."}, "finish_reason": "stop"}]})), "refusal"),
        ("responses", Say(finish="content_filter"), "content_filter"),
        ("responses", Say(tail=typed("response.refusal.delta", delta="No.")), "refusal"),
        ("anthropic", Say(finish="refusal"), "refusal: cyber"),
        *(("gemini", Say(finish=reason), reason) for reason in ("SAFETY", "RECITATION", "PROHIBITED_CONTENT")),
        ("gemini", Say("", tail=event({"promptFeedback": {"blockReason": "SAFETY"}})), "prompt blocked: SAFETY"),
    ],
)
async def test_a_withheld_answer_is_an_error_that_is_not_retried(over, endpoint, wire, say, reason):
    endpoint.say(say)
    async with over(wire, CONFER_RETRIES="2") as confer:
        reply = await confer.error("chat", prompt="Hello")
    assert f"withheld its answer ({reason})" in reply["content"]
    assert len(endpoint.requests) == 1


@every_wire
async def test_empty_broken_and_unreadable_answers_are_errors(over, endpoint, wire):
    cases = [
        (Say(" \n"), "empty answer"),
        (Say("", finish="length"), "Lower thinking_mode"),
        (Say("Half and half", finish=None), "broke before the answer ended"),
        (Say("Half and half", drop=True), "broke before the answer ended"),
        (Say("Half and half", tail="event: content_block_delta\ndata: {not json\n\n"), "cannot be read"),
        (refusal(401, "Who are you?"), "Check .*_API_KEY"),
        (refusal(403, "Flagged by moderation"), "forbade"),
        (refusal(400, "Something odd"), "rejected the request (HTTP 400: Something odd)"),
        (Say(status=307, headers={"location": f"{endpoint.origin}/elsewhere"}), "redirects"),
    ]
    async with over(wire) as confer:
        for count, (say, expected) in enumerate(cases, 1):
            endpoint.say(say)
            reply = await confer.error("chat", prompt="Hello")
            assert reply["code"] == "PROVIDER_ERROR"
            assert all(part in reply["content"] for part in expected.split(".*")), reply["content"]
            assert len(endpoint.requests) == count
            if say.text.startswith("Half"):
                assert reply["partial"][0]["content"].startswith("Half a")
            if say.status == 200:
                assert reply["usage"]["input_tokens"] > 0
    assert "/elsewhere" not in [visit.route for visit in endpoint.visits]


@pytest.mark.parametrize(
    ("wire", "say"),
    [
        ("chat", Say(tail=event({"error": {"code": 502, "message": "Overloaded"}}))),
        ("chat", Say(tail=event({"choices": [{"finish_reason": "error", "error": {"message": "Overloaded"}}]}))),
        ("chat", Say(body={"error": {"message": "Overloaded"}, "choices": None})),
        ("responses", Say(tail=typed("error", code="server_error", message="Overloaded"))),
        (
            "responses",
            Say(tail=typed("response.failed", response={"status": "failed", "error": {"message": "Overloaded"}})),
        ),
        ("anthropic", Say(tail=typed("error", error={"type": "overloaded_error", "message": "Overloaded"}))),
        ("gemini", Say(tail=event({"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}))),
        ("ollama", Say(tail='{"error": "Overloaded"}\n')),
    ],
)
async def test_a_failure_inside_a_200_is_retried_and_then_reported(over, endpoint, wire, say):
    endpoint.default = say
    async with over(wire, CONFER_RETRIES="1") as confer:
        reply = await confer.error("chat", prompt="Hello")
    assert "Overloaded" in reply["content"]
    assert len(endpoint.requests) == 2


async def test_a_whole_response_is_taken_from_a_server_that_does_not_stream(over, endpoint):
    endpoint.say(Say(body={"output": [{"type": "message", "content": [{"text": "Whole."}]}]}))
    async with over("responses") as confer:
        reply = await confer("chat", prompt="Hello")
    assert (reply["content"], reply["usage"]["output_tokens"], reply["usage"]["estimated"]) == ("Whole.", 2, True)


@every_wire
async def test_cancelling_closes_the_upstream_request(over, endpoint, wire):
    endpoint.say(Say(gate=asyncio.Event()))
    async with over(wire) as confer:
        call = asyncio.create_task(confer("chat", prompt="Hello"))
        (request,) = await endpoint.arrivals(1)
        call.cancel()
        await asyncio.wait_for(request.abandoned.wait(), 30)


@every_wire
async def test_a_stalled_stream_is_timed_out(over, endpoint, wire):
    endpoint.say(Say(gate=asyncio.Event()))
    async with over(wire, CUSTOM_READ_TIMEOUT="0.4") as confer:
        reply = await confer.error("chat", prompt="Hello")
        await asyncio.wait_for(endpoint.last.abandoned.wait(), 30)
    assert "stalled" in reply["content"]
    assert "CUSTOM_READ_TIMEOUT" in reply["content"]


@pytest.mark.parametrize(
    ("wire", "chunk"),
    [
        ("chat", event({"choices": [{"delta": {"content": "la" * 250_000}}]})),
        ("gemini", event({"candidates": [{"content": {"parts": [{"text": "la" * 250_000}]}}]})),
    ],
    ids=["chat", "gemini"],
)
async def test_an_answer_without_end_is_stopped(over, endpoint, wire, chunk):
    endpoint.say(Say(endless=chunk))
    async with over(wire) as confer:
        reply = await confer.error("chat", prompt="Hello")
        await asyncio.wait_for(endpoint.last.abandoned.wait(), 30)
    assert "stopped after 4,000,000 characters" in reply["content"]


async def test_keep_alives_cannot_hold_a_call_for_ever(connect, endpoint):
    endpoint.say(Say(endless=": still here\n\n"))
    async with connect(CONFER_ANSWER_SECONDS="0.5", CONFER_RETRIES="3") as confer:
        reply = await confer.error("chat", prompt="Hello")
    assert "CONFER_ANSWER_SECONDS" in reply["content"]
    assert len(endpoint.requests) <= 1
