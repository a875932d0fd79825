"""A request that the server turns away is corrected, and one that no correction helps is reported for what it is."""

import json
import time

import pytest

from tests.providers.vendors import catalogue, every_wire, listing, only, refusal, vendors, warned
from tests.support.endpoint import Say
from tests.support.wire_scripts import typed

WHOLE = {
    "chat": {"choices": [{"message": {"content": "Whole."}, "finish_reason": "stop"}]},
    "responses": {"status": "completed", "output": [{"type": "message", "content": [{"text": "Whole."}]}]},
    "anthropic": {"content": [{"type": "text", "text": "Whole."}], "stop_reason": "end_turn", "usage": {}},
    "gemini": {"candidates": [{"content": {"parts": [{"text": "Whole."}]}, "finishReason": "STOP"}]},
    "ollama": {"message": {"content": "Whole."}, "done": True},
}


def failed_in_stream(code, message):
    return Say("", tail=typed("response.failed", response={"error": {"code": code, "message": message}}))


@every_wire
async def test_a_server_that_refuses_to_stream_is_asked_for_the_whole_answer_from_then_on(over, endpoint, wire):
    def answer(request):
        streams = request.body.get("stream", wire in ("ollama", "gemini")) or "stream_options" in request.body
        return refusal(400, "Unsupported value: 'stream'", code=400) if streams else Say(body=WHOLE[wire])

    endpoint.default = answer
    endpoint.pages["/v1beta/models/gemini-4-carbon:generateContent"] = WHOLE["gemini"]
    async with over(wire) as confer:
        replies = [await confer("chat", prompt="Hello") for _ in range(2)]
    assert [(reply["content"], warned(reply, "refused streaming")) for reply in replies] == [("Whole.", True)] * 2
    assert len(endpoint.requests) == (1 if wire == "gemini" else 3)


@pytest.mark.parametrize(
    ("wire", "part", "say"),
    [
        ("responses", '"store"', refusal(400, "Unknown parameter: 'store'.")),
        ("responses", '"instructions"', refusal(400, "Unsupported parameter: 'instructions'")),
        ("chat", '"system"', refusal(500, "System role not supported")),
        ("chat", '"temperature"', refusal(501, "temperature is not implemented")),
        ("gemini", '"systemInstruction"', refusal(400, "Developer instruction is not enabled", code=400)),
    ],
)
async def test_any_other_optional_part_is_left_out_and_the_instructions_still_arrive(over, endpoint, wire, part, say):
    endpoint.default = lambda request: say if part in json.dumps(request.body) else "Fine."
    async with over(wire, LOCALE="fr-FR") as confer:
        for _ in range(2):
            assert warned(await confer("chat", prompt="Hello", temperature=0.5), "refused")
    assert len(endpoint.requests) == 3
    assert "fr-FR" in json.dumps(endpoint.last.body)


async def test_a_part_that_is_refused_without_its_name_is_found_and_alone_remembered(confer, endpoint):
    vague = refusal(400, "Invalid API parameter, please check the documentation.")
    endpoint.default = lambda request: vague if "temperature" in request.body else "Fine."
    for _ in range(2):
        await confer("chat", prompt="Hello", temperature=0.5, thinking_mode="low")
    assert set(endpoint.last.body) == set(endpoint.requests[0].body) - {"temperature"}
    endpoint.default = vague
    assert "rejected the request" in (await confer.error("chat", prompt="Hello"))["content"]


async def test_a_stream_that_broke_upstream_is_no_reason_to_stop_streaming(connect, endpoint):
    endpoint.say(refusal(502, "The stream ended early", {"retry-after-ms": "1"}))
    async with connect(CONFER_RETRIES="1") as confer:
        await confer("chat", prompt="Hello")
    assert endpoint.last.body["stream"]


def rate_limited(limit, status, default_output=0):
    """A server that counts the prompt and the output limit against a minute's tokens."""

    def answer(request):
        requested = len(request.text) // 4 + request.body.get("max_tokens", default_output)
        said = f"Request too large for model `x` on tokens per minute (TPM): Limit {limit}, Requested {requested}."
        return refusal(status, said, code="rate_limit_exceeded") if requested > limit else "Fine."

    return answer


@pytest.mark.parametrize("stated", [{"max_output_tokens": 8000}, {}], ids=["ours", "the server's default"])
async def test_an_output_limit_that_counts_against_a_rate_limit_is_lowered(connect, endpoint, tmp_path, stated):
    endpoint.default = rate_limited(6000, 413, default_output=8000)
    models = catalogue(tmp_path, {"model_name": "alpha", "context_window": 128_000} | stated)
    async with connect(CUSTOM_MODELS_CONFIG_PATH=models) as confer:
        assert warned(await confer("chat", prompt="Hi"), "limit of 6,000 tokens a minute")
        await confer("chat", prompt="Hi again")
    assert len(endpoint.requests) == 3
    assert 5000 < endpoint.last.body["max_tokens"] < 6000


@pytest.mark.parametrize("stated", [{"max_output_tokens": 32_000}, {}], ids=["with an output limit", "without"])
async def test_a_prompt_over_a_rate_limit_is_refitted_to_that_limit(connect, endpoint, repo, tmp_path, stated):
    endpoint.default = rate_limited(10_000, 429)
    files = [repo.write(f"f{number}.py", f"value_{number} = 1\n" * 300) for number in range(30)]
    models = catalogue(tmp_path, {"model_name": "alpha", "context_window": 200_000} | stated)
    async with connect(CUSTOM_MODELS_CONFIG_PATH=models) as confer:
        assert warned(await confer("chat", prompt="Hi", files=files), "refitted to 7,500 tokens")
    assert len(endpoint.requests) == 2


async def test_a_rate_limit_that_nothing_fits_is_named_as_the_cause(confer, endpoint):
    endpoint.default = rate_limited(1000, 429)
    message = (await confer.error("chat", prompt="word " * 2000))["content"]
    assert "1,000 tokens a minute" in message
    assert "larger model" not in message


async def test_openrouter_is_asked_for_what_the_balance_affords(connect, endpoint, tmp_path):
    def short_of_credit(tokens):
        return refusal(402, f"Needs more credits, or fewer max_tokens. You can only afford {tokens}.", code=402)

    endpoint.say(short_of_credit(30_104), "Fine.", "Fine.", short_of_credit(12))
    async with connect(**only(endpoint, "openrouter")) as confer:
        assert warned(await confer("chat", prompt="Hi"), "lowered to 30,104 tokens")
        await confer("chat", prompt="Hi")
        assert "Add credit" in (await confer.error("chat", prompt="Hi"))["content"]
    mine = catalogue(tmp_path, {"model_name": "maker/big", "max_output_tokens": 2000})
    async with connect(**only(endpoint, "openrouter"), OPENROUTER_MODELS_CONFIG_PATH=mine) as confer:
        await confer("chat", prompt="Hi")
    assert [request.body.get("max_tokens") for request in endpoint.requests] == [None, 30_104, None, None, 2000]


async def test_openrouters_key_is_checked_although_its_list_is_public(registry, endpoint):
    endpoint.pages["/v1/models"] = listing("maker/big")
    for page, passes in ((refusal(401, "User not found."), False), ({"data": {}}, True), (refusal(404, "No"), True)):
        endpoint.pages["/v1/key"] = page
        async with registry(**only(endpoint, "openrouter")) as models:
            (check,) = await models.check()
        assert (check.ok, "OPENROUTER_API_KEY" in check.detail) == (passes, not passes)


async def test_a_wait_that_is_given_only_in_words_is_obeyed(over, endpoint):
    times = []
    answers = (failed_in_stream("rate_limit_exceeded", "Please try again in 0.754s."), "Fine.")
    endpoint.say(*(lambda _, answer=answer: times.append(time.monotonic()) or answer for answer in answers))
    async with over("responses", CONFER_RETRIES="1") as confer:
        await confer("chat", prompt="Hello")
        assert times[1] - times[0] >= 0.754
        for words, seconds in (("try again in 7m12.2s", 432), ("retry after 300 seconds", 300), ("retry in 1h", 3600)):
            endpoint.say(failed_in_stream("rate_limit_exceeded", f"Please {words}."))
            message = (await confer.error("chat", prompt="Hello"))["content"]
            assert "is rate-limited" in message
            assert f"wait of {seconds} s" in message


async def test_policies_and_spend_limits_are_final_and_named(connect, endpoint):
    policies = ("bio_policy", "cyber_policy", "misalignment_policy_violation")
    limits = (f"{kind}_spend_limit_reached" for kind in ("enforced", "contract", "linked_organization"))
    cases = [
        *(("gpt", failed_in_stream(code, "Blocked."), "by policy") for code in policies),
        ("gpt", refusal(400, "Flagged. See the guide to reasoning.", code="invalid_prompt"), "by policy"),
        ("gpt", failed_in_stream("data_residency_mismatch", "Wrong region."), "rejected the request"),
        ("gpt", failed_in_stream("image_too_large", "Too big."), "rejected the request"),
        *(("opus", refusal(429, "Stop.", details={"error_code": code}), "spend limit") for code in limits),
        ("opus", refusal(400, "You have reached your specified API usage limits."), "spend limit"),
        ("alpha", refusal(429, "Insufficient balance or no resource package."), "Add credit"),
    ]
    async with connect(**vendors(endpoint, "openai", "anthropic"), CONFER_RETRIES="3") as confer:
        for count, (model, say, told) in enumerate(cases, 1):
            endpoint.say(say)
            assert told in (await confer.error("chat", prompt="Hi", model=model, thinking_mode="low"))["content"]
            assert len(endpoint.requests) == count


async def test_a_deployment_that_has_only_responses_is_asked_that_way(connect, endpoint):
    said = "The chatCompletion operation does not work with the specified model, gpt-5.2-pro."
    endpoint.say(refusal(400, said, code="OperationNotSupported"))
    async with connect(**only(endpoint, "azure")) as confer:
        for model in ("deep", "deep", "usual"):
            await confer("chat", prompt="Hello", model=f"azure/{model}")
    routes = [request.route.rpartition("/")[2] for request in endpoint.requests]
    assert routes == ["completions", "responses", "responses", "completions"]


async def test_anthropic_is_sent_no_temperature_and_a_first_request_writes_no_cache(over, endpoint):
    async with over("anthropic") as confer:
        for model in ("claude-haiku-4-5", "claude-unheard-of"):
            assert warned(await confer("chat", prompt="Hi", model=model, temperature=0.2), "does not take temperature")
    assert not [r for r in endpoint.requests if "temperature" in r.body or "cache_control" in json.dumps(r.body)]


async def test_xai_is_told_which_requests_are_one_thread(over, endpoint):
    async with over("chat") as confer:
        first = await confer("chat", prompt="One")
        await confer("chat", prompt="Two", continuation_id=first["continuation_id"])
        await confer("chat", prompt="Another")
    one, two, another = (request.headers["x-grok-conv-id"] for request in endpoint.requests)
    assert one == two != another


async def test_xai_is_asked_by_responses_and_told_to_keep_nothing(connect, endpoint):
    async with connect(**only(endpoint, "xai")) as confer:
        await confer("chat", prompt="Hello")
    assert (endpoint.last.route, endpoint.last.body["store"]) == ("/v1/responses", False)
    assert endpoint.last.body["prompt_cache_key"]


def free_tier(request):
    said = "Quota exceeded for metric: generate_content_free_tier_requests, limit: 0. Please retry in 57.2s."
    return {"summary": "Fine.", "findings": []} if "flash" in request.model else refusal(429, said, code=429)


async def test_a_free_gemini_key_reviews_with_auto_but_a_named_model_is_not_replaced(connect, endpoint, repo):
    endpoint.default = free_tier
    review = {"prompt": "Review", "files": [repo.write("a.py", "x = 1\n")]}
    async with connect(**only(endpoint, "google"), CONFER_RETRIES="3") as confer:
        reply = await confer("codereview", **review)
        assert reply["metadata"]["model_used"] == "gemini-3.8-flash"
        assert warned(reply, "gemini-4-carbon is not in this key's free tier")
        assert "gemini-3.8-flash may be free" in (await confer.error("codereview", **review, model="pro"))["content"]
        assert len(endpoint.requests) == 3

        await confer("codereview", **review, models=["auto"])
    assert [request.model for request in endpoint.requests[3:]].count("gemini-3.8-flash") == 1
