"""OpenAI-compatible servers that bend the format as real ones do."""

import json

import pytest

from tests.providers.vendors import as_ollama, catalogue, listing, refusal, vendors, warned
from tests.support.endpoint import Say
from tests.support.wire_scripts import event

DONE = "data: [DONE]\n\n"
BARE = {"CUSTOM_MODELS_CONFIG_PATH": "", "DEFAULT_MODEL": "auto"}


def delta(finish=None, **fields):
    return event({"choices": [{"delta": fields, "finish_reason": finish}]})


def raw(text):
    return Say("", tail=text)


async def test_bent_answers_are_understood_and_their_usage_estimated(confer, endpoint):
    whole = {"choices": [{"message": {"content": "Whole."}}]}
    cases = {
        "plain JSON without a finish reason": Say(body=whole),
        "plain JSON under another type": Say(body=whole, headers={"content-type": "text/plain"}),
        "only [DONE] at the end": raw(delta(content="Whole.") + DONE),
        "CRLF and no space": raw(delta("stop", content="Whole.").replace("data: ", "data:").replace("\n", "\r\n")),
        "keep-alives": raw(": ping\n\nevent: ping\ndata:\n\n" + delta("eos", content="Whole.")),
        "an event on several lines": raw(delta("stop", content="Whole.").replace("[", "[\ndata: ")),
        "no blank lines": raw((delta(content="Who") + delta("stop", content="le.")).replace("\n\n", "\n")),
        "content as a list": raw(delta("stop", content=[{"type": "thinking"}, {"type": "text", "text": "Whole."}])),
        "reasoning_content": raw(delta(reasoning_content="Hm.", content=None) + delta("stop", content="Whole.")),
    }
    for name, say in cases.items():
        endpoint.say(say)
        reply = await confer("chat", prompt="Hello")
        tokens = 3 if name == "reasoning_content" else 2  # reasoning is billed too
        assert (reply["content"], reply["usage"]["output_tokens"]) == ("Whole.", tokens), name
        assert reply["usage"]["estimated"]


async def test_a_vendors_stream_without_a_finish_reason_is_still_broken(connect, endpoint):
    endpoint.say(raw(delta(content="Half") + DONE))
    async with connect(**vendors(endpoint, "openrouter")) as confer:
        assert "broke before" in (await confer.error("chat", prompt="Hello", model="grok"))["content"]


@pytest.mark.parametrize("ending", [delta("stop"), DONE], ids=["finish reason", "DONE"])
async def test_a_finished_answer_does_not_wait_for_a_stream_that_stays_open(connect, endpoint, ending):
    endpoint.say(Say("Whole.Whole.", tail=ending, endless=": still here\n\n"))
    async with connect(CUSTOM_READ_TIMEOUT="1.5") as confer:
        assert (await confer("chat", prompt="Hello"))["content"] == "Whole."


async def test_thoughts_in_tags_reach_neither_the_agent_nor_the_history(confer, endpoint):
    endpoint.say("<think>\nLet me see.\n</think>\n\nWrite <think> first.", Say("<think>On and on", finish="length"))
    reply = await confer("chat", prompt="One")
    assert reply["content"] == "Write <think> first."
    failed = await confer.error("chat", prompt="Two", continuation_id=reply["continuation_id"])
    assert "Let me see" not in endpoint.last.text
    assert "limit while thinking" in failed["content"]
    assert "On and on" in failed["partial"][0]["content"]


async def test_an_answer_that_the_server_gave_up_on_is_marked(confer, endpoint):
    endpoint.say(Say(finish="abort"))
    assert warned(await confer("chat", prompt="Hello"), "cut off")


async def test_a_unicode_line_break_does_not_split_an_event(connect, endpoint):
    endpoint.say(raw(json.dumps({"message": {"content": "a\x85b"}, "done": True}, ensure_ascii=False)))
    async with connect(**as_ollama(endpoint)) as confer:
        assert (await confer("chat", prompt="Hello"))["content"] == "a\x85b"


async def test_an_output_limit_that_overflows_the_window_is_dropped(connect, endpoint, tmp_path):
    said = (
        "This model's maximum context length is 8192 tokens. You asked for 500 in the messages, 64000 in the completion"
    )
    endpoint.default = lambda request: refusal(400, said) if "max_tokens" in request.body else "Fine."
    hopeful = catalogue(tmp_path, {"model_name": "alpha", "context_window": 128_000, "max_output_tokens": 64_000})
    async with connect(CUSTOM_MODELS_CONFIG_PATH=hopeful) as confer:
        assert warned(await confer("chat", prompt="Hello"), "refused the output limit")


async def test_a_server_without_a_list_of_models_answers_and_listmodels_says_so(connect):
    async with connect(**BARE) as confer:
        await confer("chat", prompt="Hello")
        assert "Name yours in CUSTOM_MODEL_NAME" in (await confer("listmodels"))["content"]


async def test_zens_sample_model_name_yields_to_what_the_server_has(connect, endpoint):
    endpoint.pages["/v1/models"] = listing("qwen3:8b")
    async with connect(**BARE, CUSTOM_MODEL_NAME="llama3.2") as confer:
        await confer("chat", prompt="Hello")
    assert endpoint.last.model == "qwen3:8b"


async def test_plain_http_needs_no_certificates(connect, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    async with connect() as confer:
        assert (await confer("chat", prompt="Hello"))["content"]


async def test_a_mistyped_name_that_the_server_answers_to_is_pointed_out(confer):
    assert "Did you mean gamma" in (await confer("chat", prompt="Hello", model="gamam", dry_run=True))["warnings"][0]
    assert "warnings" not in await confer("chat", prompt="Hello", model="quite-another")


async def test_an_event_nested_without_end_is_a_provider_error_that_keeps_the_text(confer, endpoint):
    endpoint.say(raw(delta(content="Half") + f"data: {'[' * 100_000}\n\n"))

    reply = await confer.error("chat", prompt="Hello")

    assert (reply["code"], reply["partial"][0]["content"]) == ("PROVIDER_ERROR", "Half")
