"""Requests against the SDKs' own types. The `endpoint` fixture checks every test's; these widen and test that check."""

import json
from itertools import product
from typing import get_args

import httpx2
import pytest

from conf.settings import ThinkingMode
from providers.types import ChatMessage, Image, Prompt
from tests.providers.vendors import catalogue, only
from tests.support.endpoint import Request
from tests.support.request_types import checked_endpoint, request_faults

USER = {"role": "user", "content": "Hello"}
VALID = {
    "/v1/chat/completions": {"model": "m", "stream": True, "messages": [USER]},
    "/v1/responses": {"model": "m", "stream": True, "input": [USER]},
    "/v1/messages": {"model": "m", "stream": True, "messages": [USER], "max_tokens": 100},
}


class Unwatched:
    def write(self, text):
        pass

    def restart(self, reason):
        raise AssertionError(reason)


def prompts():
    """Every thinking mode, in a bare prompt and in one that uses every other option."""
    thread = [
        ChatMessage("user", "What is this?", [Image("image/png", "AAAA")]),
        ChatMessage("assistant", "A dot."),
        ChatMessage("user", "Sure?"),
    ]
    options = {"temperature": 0.2, "schema": {"type": "object"}, "thread": "t", "output_limit": 4000}
    for mode in (None, *get_args(ThinkingMode)):
        yield Prompt("", thread[-1:], mode)
        yield Prompt("Be brief.", thread, mode, **options)


@pytest.mark.parametrize("vendor", ["openai", "anthropic", "azure", "xai", "dial", "openrouter"])
async def test_every_bundled_model_gets_well_typed_requests_with_every_option(registry, endpoint, tmp_path, vendor):
    deployments = catalogue(tmp_path, {"model_name": "deployed", "supports_extended_thinking": True})
    async with registry(**only(endpoint, vendor), AZURE_MODELS_CONFIG_PATH=deployments) as models:
        (listed,) = await models.list_models()
        for model, prompt in product(listed.models, prompts()):

            async def compose(_, prompt=prompt):
                return prompt

            await models.complete(model, compose, Unwatched())
    assert len(endpoint.requests) == len(listed.models) * 12 > 0
    assert [fault for request in endpoint.requests for fault in request_faults(request)] == []


@pytest.mark.parametrize(
    ("route", "change", "fault"),
    [
        ("/v1/chat/completions", {"max_token": 5}, "body.max_token is unknown"),
        ("/v1/chat/completions", {"max_tokens": "5"}, "body.max_tokens cannot be '5'"),
        ("/v1/chat/completions", {"max_tokens": True}, "body.max_tokens cannot be True"),
        ("/v1/chat/completions", {"reasoning_effort": "huge"}, "body.reasoning_effort cannot be 'huge'"),
        ("/v1/chat/completions", {"messages": [USER, USER | {"text": ""}]}, "body.messages[1].text is unknown"),
        ("/v1/chat/completions", {"session_id": "OpenRouter's"}, "body.session_id is unknown"),
        ("/v1/responses", {"reasoning": {"level": "low"}}, "body.reasoning.level is unknown"),
        ("/v1/responses", {"input": [USER | {"role": "model"}]}, "body.input[0].role cannot be 'model'"),
        ("/v1/messages", {"thinking": {"type": "adaptive", "tokens": 1}}, "body.thinking.tokens is unknown"),
        ("/v1/messages", {"system": [{"type": "text"}]}, "body.system[0].text is missing"),
        ("/v1/messages", {"temperature": "warm"}, "body.temperature is unknown"),
    ],
)
def test_the_check_names_what_is_wrong(route, change, fault):
    assert request_faults(Request("POST", route, {}, VALID[route])) == []
    assert request_faults(Request("POST", route, {}, VALID[route] | change)) == [fault]


async def test_a_wrong_request_fails_the_test_whose_endpoint_received_it():
    body = json.dumps(VALID["/v1/responses"] | {"stored": False})
    with pytest.raises(AssertionError, match=r"body\.stored is unknown"):
        async with checked_endpoint() as endpoint, httpx2.AsyncClient(trust_env=False) as client:
            await client.post(f"{endpoint.url}/responses", content=body, headers={"user-agent": "confer/0"})


async def test_confers_own_requests_are_among_those_checked(confer, endpoint):
    await confer("chat", prompt="Hello")
    assert endpoint.last.headers["user-agent"].startswith("confer/")
