"""Catalogue files, live lists, local discovery, and listmodels."""

import json
import os
from pathlib import Path

import pytest

from conf.settings import load_settings
from foundation.plugins import Plugins
from providers.registry import Registry
from providers.types import Category
from tests.providers.vendors import as_ollama, catalogue, key_of, listing, only, refusal, vendors, warned
from tests.support.endpoint import Say
from tests.support.programs import free_port

ZEN_ENTRY = {
    "model_name": "qwen2.5:7b",
    "aliases": "Qwen, local",
    "friendly_name": "Qwen – café",
    "description": "A local model",
    "context_window": "16000",
    "max_output_tokens": 2000,
    "max_thinking_tokens": 0,
    "intelligence_score": 9,
    "supports_extended_thinking": False,
    "supports_function_calling": False,
    "supports_json_mode": False,
    "supports_images": False,
    "supports_temperature": True,
    "supports_system_prompts": False,
    "supports_streaming": True,
    "max_image_size_mb": 0.0,
    "temperature_constraint": "fixed",
    "default_reasoning_effort": None,
    "is_custom": True,
}
DISCOVERING = {"CUSTOM_MODELS_CONFIG_PATH": "", "DEFAULT_MODEL": "auto"}


async def listed(confer, **arguments):
    return (await confer("listmodels", **arguments))["content"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
async def test_zens_catalogue_works_as_windows_saves_it(connect, environment, endpoint, encoding):
    content = {"_README": {"usage": "..."}, "models": [ZEN_ENTRY, {"model_name": "vendor/cloud", "is_custom": False}]}
    folder = Path(environment["CONFER_HOME"], "config")
    folder.mkdir(parents=True)
    (folder / "mine.json").write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    async with connect(CUSTOM_MODELS_CONFIG_PATH="mine.json") as confer:
        await confer("chat", prompt="Hello", model="QWEN", temperature=0.3)
        text = await listed(confer)
    assert "- qwen2.5:7b: 16K window; also Qwen, local" in text
    assert "vendor/cloud" not in text
    body = endpoint.last.body
    assert (body["model"], body["max_tokens"], body.get("temperature")) == ("qwen2.5:7b", 2000, None)
    assert [role for role, _ in endpoint.last.messages] == ["user"]


async def test_pals_later_fields_have_their_effect(connect, endpoint, tmp_path):
    later = catalogue(
        tmp_path,
        {"model_name": "rare", "intelligence_score": 20, "enabled_by_default": False},
        {"model_name": "usual", "supports_extended_thinking": True, "supported_thinking_levels": ["low", "xhigh"]},
    )
    async with connect(CUSTOM_MODELS_CONFIG_PATH=later, DEFAULT_MODEL="auto") as confer:
        await confer("chat", prompt="Hello", thinking_mode="high")
        await confer("chat", prompt="Hello", model="rare")
    assert [(r.model, r.body.get("reasoning_effort")) for r in endpoint.requests] == [
        ("usual", "xhigh"),
        ("rare", None),
    ]


async def test_a_broken_catalogue_is_a_clear_error_until_it_is_mended(connect, tmp_path):
    path = tmp_path / "broken.json"
    faults = {
        '{"models": [\n{"model_name": "a"} {}]}': "line 2",
        '{"model": []}': "is not a catalogue",
        '"a"': "is not a catalogue",
        '{"models": ["a"]}': "is not a catalogue",
        '[{"model_name": "a"}, {"aliases": []}]': "model 2: model_name: is required",
        '[{"model_name": "a", "max_tokens": 5}]': "model 1 (a): max_tokens",
        '[{"model_name": "a", "context_window": "128k"}]': "context_window",
    }
    async with connect(CUSTOM_MODELS_CONFIG_PATH=str(path)) as confer:
        assert "Cannot read" in await listed(confer)
        for content, named in faults.items():
            path.write_text(content, encoding="utf-8")
            message = (await confer.error("chat", prompt="Hello"))["content"]
            assert all(part in message for part in ("CUSTOM_MODELS_CONFIG_PATH", str(path), named)), message
        path.write_text('[{"model_name": "alpha"}]', encoding="utf-8")
        assert "cost_usd" not in (await confer("chat", prompt="Hello"))["usage"]


async def test_a_users_catalogue_replaces_the_bundled_one_but_borrows_its_prices(connect, endpoint, tmp_path):
    mine = catalogue(tmp_path, {"model_name": "gpt-5.5", "aliases": ["mine"], "use_openai_response_api": False})
    async with connect(**only(endpoint, "openai"), OPENAI_MODELS_CONFIG_PATH=mine) as confer:
        reply = await confer("chat", prompt="Hello")
        assert "gpt-6" not in await listed(confer)
    assert (endpoint.last.route, endpoint.last.model) == ("/v1/chat/completions", "gpt-5.5")
    assert reply["usage"]["cost_usd"] == pytest.approx((100 * 5 + 20 * 30) / 1e6)


def openrouter_row(name, **facts):
    return {
        "id": name,
        "context_length": 64_000,
        "pricing": {"prompt": "0.000001", "completion": "0.000003"},
        "architecture": {"input_modalities": ["text"]},
        "supported_parameters": ["temperature"],
    } | facts


async def test_listmodels_stays_short_and_filters_a_long_live_list(connect, endpoint):
    rows = [openrouter_row(f"maker/model-{number}") for number in range(400)]
    odd = [openrouter_row("maker/router", pricing={"prompt": "-1", "completion": "-1"}), {"id": None}]
    endpoint.pages["/v1/models"] = listing(*rows, *odd, openrouter_row("anthropic/claude-opus-5.6"))
    async with connect(**only(endpoint, "openrouter")) as confer:
        reply = await confer("listmodels", random_string="dummy")
        assert (reply["status"], reply["metadata"]["configured_providers"]) == ("success", 1)
        assert "- anthropic/claude-opus-5.6: 64K window; $1 in, $3 out per M; also opus" in reply["content"]
        assert "401 more" in reply["content"]
        assert len(reply["content"]) < 1000
        assert (await listed(confer, filter="Maker 399")).count("\n- ") == 1
        assert (await listed(confer, filter="maker/router")).endswith("- maker/router: 64K window")
        assert "No model matches" in await listed(confer, filter="nothing")
        assert warned(await confer("chat", prompt="Hi", model="model-7", thinking_mode="low"), "does not take thinking")


async def test_a_live_list_is_fetched_once_a_day_across_restarts(connect, environment, endpoint):
    endpoint.pages["/v1/models"] = listing("gpt-7", "text-embedding-4")

    async def fetches_after_a_start():
        async with connect(**only(endpoint, "openai")) as confer:
            text = await listed(confer)
        assert "gpt-7" in text
        assert "embedding" not in text
        return len(endpoint.visits)

    assert [await fetches_after_a_start(), await fetches_after_a_start()] == [1, 1]
    (cached,) = Path(environment["CONFER_HOME"], "cache", "models").iterdir()
    assert key_of("openai") not in cached.name + cached.read_text(encoding="utf-8")
    cached.write_text("{damaged", encoding="utf-8")
    assert await fetches_after_a_start() == 2
    os.utime(cached, (0, 0))
    endpoint.pages["/v1/models"] = refusal(500, "Down")
    assert await fetches_after_a_start() == 3


async def test_starting_and_finding_a_known_model_ask_for_no_list(environment, endpoint):
    registry = Registry(load_settings(environment | only(endpoint, "openai")), Plugins())
    await registry.warm()
    assert (await registry.resolve("gpt", Category.FAST)).name == "gpt-6.2-sol"
    await registry.aclose()
    assert endpoint.visits == []


async def test_geminis_and_anthropics_lists_describe_new_models(connect, endpoint):
    yes, no = {"supported": True}, {"supported": False}
    effort = {"low": yes, "high": yes, "max": no}
    able = {"thinking": yes | {"types": {"adaptive": yes}}, "effort": effort}
    endpoint.pages["/v1/models"] = listing(
        {"id": "claude-new", "max_input_tokens": 2_000_000, "max_tokens": 9000, "capabilities": able},
        {"id": "claude-gone", "lifecycle": "retired"},
    )
    helium = {"name": "models/gemini-helium", "inputTokenLimit": 500_000}
    endpoint.pages["/v1beta/models"] = {
        "models": [helium | {"supportedGenerationMethods": ["generateContent"]}, {"name": "models/aqa"}]
    }
    async with connect(**only(endpoint, "google", "anthropic")) as confer:
        lines = [line for line in (await listed(confer)).splitlines() if line.startswith("- ")]
        await confer("chat", prompt="Hello", model="claude-new", thinking_mode="max")
    assert lines == ["- gemini-helium: 500K window; $1.5 in, $7.5 out per M", "- claude-new: 2M window"]
    assert (endpoint.last.body["max_tokens"], endpoint.last.body["output_config"]) == (9000, {"effort": "high"})


@pytest.mark.parametrize(
    "pages",
    [
        {"/v1/models": listing({"id": "mine", "max_model_len": 6000})},
        {
            "/v1/models": listing({"id": "mine", "meta": {"n_ctx_train": 128_000}}),
            "/props": {"default_generation_settings": {"n_ctx": 6000}},
        },
        {
            "/v1/models": listing("mine"),
            "/api/ps": {"error": "Unexpected endpoint or method."},
            "/api/v1/models": {
                "models": [
                    {"key": "mine", "max_context_length": 128_000}
                    | {"loaded_instances": [{"config": {"context_length": 6000}}]}
                ]
            },
        },
        {
            "/v1/models": listing("mine"),
            "/api/ps": {"models": []},
            "/api/show": {"parameters": "num_ctx   6000", "model_info": {"llama.context_length": 128_000}},
        },
    ],
    ids=["vLLM", "llama.cpp", "LM Studio", "Ollama"],
)
async def test_a_local_servers_real_window_beats_the_catalogues(connect, endpoint, tmp_path, pages):
    endpoint.pages |= pages
    hopeful = catalogue(tmp_path, {"model_name": "mine", "context_window": 128_000})
    for variables in (DISCOVERING, DISCOVERING | {"CUSTOM_MODELS_CONFIG_PATH": hopeful}):
        async with connect(**variables) as confer:
            assert "## custom\n- mine: 6000 window\n\n" in await listed(confer)


async def test_ollama_is_told_not_to_truncate_and_its_loaded_window_is_learnt(connect, endpoint, repo):
    def load_and_refuse(_):
        endpoint.pages["/api/ps"] = {"models": [{"name": "qwen:7b", "context_length": 4096}]}
        return Say(status=400, body={"error": "the input length exceeds the context length"})

    endpoint.say(load_and_refuse)
    files = [repo.write(f"f{number}.py", f"value_{number} = 1\n" * 100) for number in range(12)]
    async with connect(**as_ollama(endpoint)) as confer:
        assert warned(await confer("chat", prompt="Hello", files=files), "refitted to 3,072 tokens")
        assert "qwen:7b: 4096 window" in await listed(confer)
    assert (endpoint.last.body["truncate"], endpoint.last.body["shift"]) == (False, False)


async def test_check_asks_each_provider_for_its_list_and_spends_nothing(environment, endpoint):
    def models(request):
        rejected = request.headers.get("authorization") == f"Bearer {key_of('xai')}"
        return refusal(401, f"Bad key {key_of('xai')}") if rejected else listing("one", "two")

    endpoint.pages |= {"/v1/models": models, "/empty/v1/models": listing(), "/openai/v1/models": listing("base")}
    variables = vendors(endpoint, "xai", "azure") | {
        "CONFER_ENDPOINT_DOWN_URL": f"http://127.0.0.1:{free_port()}/v1",
        "CONFER_ENDPOINT_EMPTY_URL": f"{endpoint.origin}/empty/v1",
        "CONFER_ENDPOINT_QUIET_URL": f"{endpoint.origin}/quiet/v1",
        "CONFER_ENDPOINT_TYPO_URL": "htp://127.0.0.1",
    }
    registry = Registry(load_settings(environment | variables), Plugins())
    checks = {check.name: check for check in await registry.check()}
    await registry.aclose()
    assert [name for name, check in checks.items() if check.ok] == ["azure", "custom", "quiet"]
    assert [name for name, check in checks.items() if check.fix] == ["xai", "down", "empty", "typo"]
    assert "lists 2 models" in checks["custom"].detail
    assert "XAI_API_KEY" in checks["xai"].fix
    assert key_of("xai") not in checks["xai"].detail
    assert endpoint.requests == []
