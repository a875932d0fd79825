"""Addresses and credentials: each request goes where it should, with only its own headers."""

import json
import subprocess
import sys

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from conf.settings import load_settings
from foundation.plugins import Plugins
from providers.registry import Registry
from tests.providers.vendors import NO_CUSTOM, catalogue, far, key_of, only, refusal, vendors
from tests.support.clients import ROOT
from tests.support.request_types import checked_endpoint


async def test_no_providers_credentials_or_headers_reach_another(spawn, endpoint):
    names = ["google", "openai", "anthropic", "azure", "xai", "dial", "openrouter"]
    ambient = {
        "OPENAI_ORG_ID": "org-of-openai",
        "OPENAI_PROJECT_ID": "project-of-openai",
        "OPENAI_ADMIN_KEY": "admin-of-nobody",
        "OPENAI_CUSTOM_HEADERS": "X-Team: team-of-openai\nUser-Agent: agent-of-openai",
        "ANTHROPIC_CUSTOM_HEADERS": "X-Team: team-of-anthropic",
        "ANTHROPIC_AUTH_TOKEN": "token-of-nobody",
        "GOOGLE_API_KEY": "key-of-nobody",
        "OPENROUTER_TITLE": "title-of-openrouter",
        "CONFER_ENDPOINT_LAB_URL": endpoint.url,
        "CONFER_ENDPOINT_LAB_KEY": key_of("lab"),
    }
    async with spawn(**vendors(endpoint, *names), **ambient) as confer:
        for name in [*names, "lab", "custom"]:
            reply = await confer("chat", prompt="Hello", model=f"{name}/some-model")
            assert reply["metadata"]["provider_used"] == name
    owners = [
        sorted(value.partition("-of-")[2] for value in request.headers.values() if "-of-" in value)
        for request in endpoint.requests
    ]
    counts = {"openai": 5, "anthropic": 2, "openrouter": 2, "custom": 0}
    assert owners == [[name] * counts.get(name, 1) for name in [*names, "lab", "custom"]]
    assert "authorization" not in endpoint.last.headers
    for visit in endpoint.visits:
        assert len({value.partition("-of-")[2] for value in visit.headers.values() if "-of-" in value}) <= 1


def test_only_the_configured_sdk_is_imported_and_only_when_warming(bare_environment):
    script = """
import asyncio, sys
from foundation.plugins import Plugins
from conf.settings import load_settings
from providers.registry import Registry
loaded = lambda: [name for name in ("httpx2", "openai", "anthropic", "google.genai") if name in sys.modules]
models = Registry(load_settings(), Plugins())
print(loaded())
asyncio.run(models.warm())
print(loaded())
"""
    environment = bare_environment | {"XAI_API_KEY": "key", "XAI_BASE_URL": "http://models.invalid"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment, encoding="utf-8")
    assert printed.splitlines() == ["[]", "['httpx2', 'openai']"]


@pytest.mark.parametrize(
    ("written", "absent", "path"),
    [
        ("{origin}", (), "/v1/chat/completions"),
        ("{host}/v1/", (), "/v1/chat/completions"),
        ("{origin}/v1/chat/completions", (), "/v1/chat/completions"),
        ("{origin}", ("/v1",), "/chat/completions"),
        ("{origin}/openai", ("/openai/chat",), "/openai/v1/chat/completions"),
        ("{origin}/api/v4?tenant=a", (), "/api/v4/chat/completions?tenant=a"),
    ],
)
async def test_a_base_url_works_however_it_is_written(connect, endpoint, written, absent, path):
    endpoint.absent = absent
    url = written.format(origin=endpoint.origin, host=endpoint.origin.removeprefix("http://"))
    async with connect(CUSTOM_API_URL=url) as confer:
        await confer("chat", prompt="One")
        await confer("chat", prompt="Two")
    assert [request.path for request in endpoint.requests] == [path, path]
    assert len([visit for visit in endpoint.visits if visit.method == "POST"]) == len(absent)


async def test_a_missing_model_is_reported_from_the_address_that_knows_it(connect, endpoint):
    endpoint.absent = ("/chat",)
    endpoint.say(refusal(404, "model 'alpha' not found, try pulling it first"))
    async with connect(CUSTOM_API_URL=endpoint.origin) as confer:
        assert "try pulling" in (await confer.error("chat", prompt="Hello"))["content"]


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"CUSTOM_API_URL": "ftp://127.0.0.1/v1"}, "CUSTOM_API_URL is not an HTTP address"),
        ({"CUSTOM_API_URL": "http://127.0.0.1:port/v1"}, "CUSTOM_API_URL is not an HTTP address"),
        ({"CUSTOM_API_KEY": "abc\u2026"}, "CUSTOM_API_KEY holds a character"),
        ({"AZURE_OPENAI_API_KEY": "key", "DEFAULT_MODEL": "azure/mine"}, "and AZURE_OPENAI_ENDPOINT"),
    ],
)
async def test_a_wrong_setting_is_named_at_call_time(connect, variables, named):
    async with connect(**variables) as confer:
        reply = await confer.error("chat", prompt="Hello")
    assert reply["code"] == "CONFIGURATION"
    assert named in reply["content"]


async def test_one_misconfigured_provider_does_not_stop_anothers_models(connect, endpoint):
    async with connect(XAI_API_KEY="key", XAI_BASE_URL="htp://127.0.0.1") as confer:
        assert (await confer("chat", prompt="Hello", model="custom/alpha"))["metadata"]["model_used"] == "alpha"


@pytest.mark.parametrize(
    ("version", "model", "path"),
    [
        ("", "chat", "/openai/v1/chat/completions"),
        ("", "deep", "/openai/v1/responses"),
        ("2025-04-01", "chat", "/openai/deployments/prod-chat/chat/completions?api-version=2025-04-01"),
        ("2025-04-01", "deep", "/openai/responses?api-version=2025-04-01"),
    ],
)
async def test_azure_is_reached_by_deployment(connect, endpoint, tmp_path, version, model, path):
    deployments = catalogue(
        tmp_path,
        {"model_name": "chat", "deployment": "prod-chat"},
        {"model_name": "deep", "deployment_name": "prod-deep", "use_openai_response_api": True},
    )
    variables = {"AZURE_MODELS_CONFIG_PATH": deployments, "AZURE_OPENAI_API_VERSION": version}
    async with connect(**only(endpoint, "azure"), **variables) as confer:
        await confer("chat", prompt="Hello", model=model)
    request = endpoint.last
    assert (request.path, request.model, request.headers["api-key"]) == (path, f"prod-{model}", key_of("azure"))


async def test_dial_takes_zens_aliases_and_azures_classic_scheme(connect, endpoint):
    async with connect(**only(endpoint, "dial")) as confer:
        await confer("chat", prompt="Hello", model="o3")
    assert endpoint.last.path == "/openai/deployments/o3-2025-04-16/chat/completions?api-version=2024-12-01-preview"
    assert endpoint.last.headers["api-key"] == key_of("dial")


async def test_openrouter_keeps_a_thread_on_one_upstream_and_opts_claude_into_caching(connect, endpoint):
    async with connect(**only(endpoint, "openrouter")) as confer:
        first = await confer("chat", prompt="Hello", model="opus")
        await confer("chat", prompt="And?", continuation_id=first["continuation_id"])
    assert len({request.body["session_id"] for request in endpoint.requests}) == 1
    assert [request.body.get("cache_control") for request in endpoint.requests] == [None, {"type": "ephemeral"}]


async def test_a_proxy_for_openai_without_the_responses_route_gets_chat_completions(connect, endpoint):
    endpoint.absent = ("/v1/responses", "/responses")
    async with connect(**only(endpoint, "openai")) as confer:
        await confer("chat", prompt="Hello", model="gpt")
    assert endpoint.last.route == "/v1/chat/completions"


@pytest.fixture
def vertex(endpoint, tmp_path):
    private = rsa.generate_private_key(public_exponent=65537, key_size=2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "client_email": "a@example.invalid", "private_key": private.decode()}
    (tmp_path / "account.json").write_text(json.dumps(account | {"token_uri": f"{endpoint.origin}/token"}), "utf-8")
    endpoint.pages["/token"] = {"access_token": "cloud-token", "expires_in": 3600}
    return NO_CUSTOM | {
        "GOOGLE_GENAI_USE_VERTEXAI": "true",
        "GOOGLE_CLOUD_PROJECT": "acme",
        "GOOGLE_CLOUD_LOCATION": "europe-west4",
        "GOOGLE_VERTEX_BASE_URL": endpoint.origin,
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "account.json"),
    }


async def test_vertex_is_checked_by_counting_tokens(environment, endpoint, vertex):
    models = "/v1/projects/acme/locations/europe-west4/publishers/google/models"
    endpoint.pages[f"{models}/gemini-4-carbon:countTokens"] = {"totalTokens": 1}
    registry = Registry(load_settings(environment | vertex), Plugins())
    (check,) = await registry.check()
    await registry.aclose()
    assert "accepts the credentials" in check.detail
    assert endpoint.requests == []


async def test_vertex_takes_a_key(connect, endpoint):
    async with connect(**NO_CUSTOM, CONFER_VERTEX_API_KEY="express", GOOGLE_VERTEX_BASE_URL=endpoint.origin) as confer:
        await confer("chat", prompt="Hello", model="flash")
    assert endpoint.last.route == "/v1/publishers/google/models/gemini-3.8-flash:streamGenerateContent"
    assert endpoint.last.headers["x-goog-api-key"] == "express"


async def test_vertex_signs_in_with_a_service_account(connect, endpoint, vertex):
    async with connect(**vertex) as confer:
        await confer("chat", prompt="Hello", model="pro")
    assert "/projects/acme/locations/europe-west4/publishers/google/models/gemini-4-carbon:" in endpoint.last.route
    assert endpoint.last.headers["authorization"] == "Bearer cloud-token"


async def test_vertex_signs_in_through_the_proxy(connect, endpoint, vertex, tmp_path):
    account = tmp_path / "account.json"
    account.write_text(far(account.read_text("utf-8")), "utf-8")
    async with checked_endpoint() as proxy, connect(**vertex, HTTP_PROXY=proxy.origin) as confer:
        proxy.pages["/token"] = {"access_token": "by-proxy", "expires_in": 3600}
        await confer("chat", prompt="Hello", model="pro")
    assert endpoint.last.headers["authorization"] == "Bearer by-proxy"


@pytest.mark.parametrize("missing", ["GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT"])
async def test_vertex_names_what_it_lacks(connect, vertex, tmp_path, missing):
    wrong = str(tmp_path / "absent.json") if "CREDENTIALS" in missing else ""
    async with connect(**vertex | {missing: wrong}) as confer:
        assert missing in (await confer.error("chat", prompt="Hello"))["content"]
