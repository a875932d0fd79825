"""Which model a name, an alias or `auto` reaches."""

import pytest

from providers.types import Category
from tests.providers.vendors import NO_CUSTOM, catalogue, listing, meanings, only, refusal, vendors, warned

pytestmark = pytest.mark.quick

NATIVE = ("google", "openai", "anthropic", "xai")


async def test_names_go_to_native_then_custom_then_openrouter(registry, endpoint):
    endpoint.pages["/v1/models"] = lambda request: listing(
        *(() if "authorization" in request.headers else ("qwen:7b", "coder:max", "phi:latest", "openai/gpt-oss-20b"))
    )
    expected = {
        "pro": "google/gemini-4-carbon",
        "FLASH": "google/gemini-3.8-flash",
        "flashlite": "google/gemini-3.5-flash-lite",
        "gemini/flash": "google/gemini-3.8-flash",
        "gpt5.2": "openai/gpt-5.2",
        "5.5": "openai/gpt-5.5",
        "pro3.1": "google/gemini-3.1-pro-preview",
        "sonnet4.6": "anthropic/claude-sonnet-4-6",
        "mini": "openai/gpt-5.4-mini",
        "o3mini": "openai/o3-mini",
        "opus": "anthropic/claude-opus-5-6",
        "anthropic/claude-opus-5.5": "anthropic/claude-opus-5-5",
        "grok": "xai/grok-4.7",
        "gpt-6.4-astra": "openai/gpt-6.4-astra",
        "claude-opus-5-7": "anthropic/claude-opus-5-7",
        "gemini-helium": "google/gemini-helium",
        "Alpha": "custom/alpha",
        "qwen:7b": "custom/qwen:7b",
        "qwen:14b": "custom/qwen:14b",
        "coder:max": "custom/coder:max",
        "phi": "custom/phi:latest",
        "openai/gpt-oss-20b": "custom/openai/gpt-oss-20b",
        "deepseek": "openrouter/deepseek/deepseek-v4-pro",
        "openrouter/opus": "openrouter/anthropic/claude-opus-5.6",
        "openrouter/openai/gpt-5.5": "openrouter/openai/gpt-5.5",
        "qwen/qwen3-coder:free": "openrouter/qwen/qwen3-coder:free",
        "r1:nitro": "openrouter/deepseek/deepseek-r1-0528:nitro",
        "pro:high": "google/gemini-4-carbon:high",
        "pro:anything": "google/gemini-4-carbon",
        "qwen:7b:low": "custom/qwen:7b:low",
    }
    async with registry(**vendors(endpoint, *NATIVE, "openrouter")) as models:
        assert await meanings(models, expected) == expected


async def test_openrouter_alone_serves_other_vendors_names(registry, endpoint):
    endpoint.pages["/v1/models"] = listing("openrouter/auto", "openai/gpt-5.5")
    expected = {
        "pro": "openrouter/google/gemini-4-carbon",
        "claude-opus-5-5": "openrouter/anthropic/claude-opus-5.5",
        "gpt-5.5": "openrouter/openai/gpt-5.5",
        "gpt-5": "openrouter/openai/gpt-5",
        "gpt5": "openrouter/openai/gpt-5.6-sol",
        "openai/gpt-7": "openrouter/openai/gpt-7",
        "openrouter/auto": "openrouter/openrouter/auto",
    }
    async with registry(**only(endpoint, "openrouter")) as models:
        assert await meanings(models, expected) == expected
        assert "Set CUSTOM_API_URL" in (await meanings(models, ["custom/qwen"]))["custom/qwen"]


async def test_a_local_models_name_stays_local_while_its_server_is_down(registry, endpoint):
    for page in (listing("mistral:latest"), refusal(503, "Down")):
        endpoint.pages["/v1/models"] = page
        async with registry(**vendors(endpoint, "openrouter")) as models:
            assert (await models.resolve("mistral", Category.FAST)).id == "custom/mistral:latest"


async def test_a_name_that_nobody_serves_says_what_to_do(registry, endpoint):
    expected = {
        "flsh": "Did you mean flash",
        "google/../files": "is not a model's name",
        "gemini-x?alt=media": "is not a model's name",
        "opus": "Set ANTHROPIC_API_KEY",
        "grok-9": "Set XAI_API_KEY",
        "azure/mine": "Set AZURE_OPENAI_API_KEY and AZURE_OPENAI_ENDPOINT",
    }
    async with registry(**only(endpoint, "google", "openai")) as models:
        found = await meanings(models, expected)
    assert [name for name, remedy in expected.items() if remedy not in found[name]] == []


async def test_without_a_provider_the_server_starts_and_names_the_variables(connect):
    async with connect(**NO_CUSTOM, PATH="") as confer:
        for model in ("auto", "pro"):
            reply = await confer.error("chat", prompt="Hello", model=model)
            assert reply["code"] == "CONFIGURATION"
            assert all(name in reply["content"] for name in ("GEMINI_API_KEY", "OPENAI_API_KEY", "CUSTOM_API_URL"))
        assert (await confer("listmodels"))["metadata"]["configured_providers"] == 0


async def test_auto_picks_by_category_from_the_first_provider(registry, endpoint):
    async with registry(**vendors(endpoint, "openai", "xai")) as models:
        picked = [(await models.resolve("auto", category)).name for category in (Category.FAST, Category.REASONING)]
    assert picked == ["gpt-6.1-terra", "gpt-6.3-astra"]


async def test_auto_finds_a_quick_model_in_a_catalogue_that_marks_none(registry, tmp_path):
    mine = catalogue(tmp_path, {"model_name": "gemini-big", "intelligence_score": 18}, {"model_name": "gpt-4o-mini"})
    async with registry(CUSTOM_MODELS_CONFIG_PATH=mine) as models:
        assert [(await models.resolve("auto", category)).name for category in Category] == ["gpt-4o-mini", "gemini-big"]


async def test_the_strongest_come_from_different_makers_and_none_twice(registry, endpoint):
    async with registry(**only(endpoint, "openai", "openrouter")) as models:
        assert [model.id for model in await models.strongest(6)] == [
            "openai/gpt-6.3-astra",
            "openrouter/anthropic/claude-fable-5.2",
            "openrouter/google/gemini-4-carbon",
            "openrouter/x-ai/grok-4.7",
            "openrouter/deepseek/deepseek-v4-pro",
            "openrouter/mistralai/mistral-large-2512",
        ]
        names = [model.name.rpartition("/")[2] for model in await models.strongest(100)]
    assert len(names) == len(set(names))


async def test_allow_lists_bind_names_aliases_auto_and_panels(registry, endpoint):
    limits = {"GOOGLE_ALLOWED_MODELS": "Flash, gemini-helium", "OPENROUTER_ALLOWED_MODELS": "opus"}
    async with registry(**vendors(endpoint, "google", "openrouter"), **limits, CUSTOM_ALLOWED_MODELS="beta") as models:
        refused = ["pro", "google/pro", "pro:high", "gemini-new", "alpha", "unheard-of", "opus:online", "a/b"]
        assert all(text.startswith("PERMISSION_DENIED") for text in (await meanings(models, refused)).values())
        assert (await models.resolve("auto", Category.REASONING)).name == "gemini-3.8-flash"
        allowed = {"gemini-3.8-flash", "gemini-helium", "beta", "anthropic/claude-opus-5.6"}
        assert {model.name for model in await models.strongest(9)} == allowed
        assert {model.name for offer in await models.list_models() for model in offer.models} == allowed
        assert (await models.resolve("gemini-3.8-flash:low", Category.FAST)).thinking_mode == "low"


async def test_a_model_barred_at_one_provider_may_come_from_the_next(registry, endpoint):
    async with registry(**only(endpoint, "google", "openrouter"), GOOGLE_ALLOWED_MODELS="flash") as models:
        assert (await models.resolve("pro", Category.FAST)).provider == "openrouter"


async def test_a_retired_id_names_its_successor_whether_or_not_it_still_answers(connect, endpoint):
    endpoint.say(refusal(404, "The model o3 does not exist", code="model_not_found"))
    async with connect(**only(endpoint, "openai")) as confer:
        assert "use its successor, gpt-6.2-sol" in (await confer.error("chat", prompt="Hi", model="o3"))["content"]
        assert warned(await confer("chat", prompt="Hi", model="o3"), "successor is gpt-6.2-sol")


async def test_an_old_catalogue_keeps_its_aliases_and_learns_what_was_retired(connect, endpoint, tmp_path):
    old = catalogue(
        tmp_path,
        {"model_name": "o3", "aliases": ["smart"], "intelligence_score": 18},
        {"model_name": "gpt-5.2", "intelligence_score": 12},
    )
    endpoint.say(refusal(404, "The model o3 does not exist"), model="o3")
    async with connect(**only(endpoint, "openai"), OPENAI_MODELS_CONFIG_PATH=old) as confer:
        assert (await confer("chat", prompt="Hi"))["metadata"]["model_used"] == "gpt-5.2"
        assert "successor, gpt-6.2-sol" in (await confer.error("chat", prompt="Hi", model="smart"))["content"]
        assert (await confer("chat", prompt="Hi", model="gpt-6.2-sol"))["usage"]["cost_usd"] > 0
        assert "retired, use gpt-6.2-sol; also smart" in (await confer("listmodels"))["content"]


async def test_auto_takes_a_retired_model_only_when_nothing_else_is_allowed(registry, endpoint):
    old = {"GOOGLE_ALLOWED_MODELS": "gemini-2.5-pro", "OPENAI_ALLOWED_MODELS": "o3-mini,o4-mini,mini"}
    for names, expected in ((("google", "openai"), "gpt-5.4-mini"), (("google",), "gemini-2.5-pro")):
        async with registry(**only(endpoint, *names), **old) as models:
            assert (await models.resolve("auto", Category.FAST)).name == expected
            assert [model.name for model in await models.strongest(3)] == [expected]


async def test_an_allow_list_means_the_same_before_and_after_the_live_list(registry, endpoint):
    endpoint.pages["/v1/models"] = listing("qwen/qwen3-coder")
    async with registry(**only(endpoint, "openrouter"), OPENROUTER_ALLOWED_MODELS="qwen3-coder") as models:
        assert (await models.resolve("auto", Category.FAST)).name == "qwen/qwen3-coder"


async def test_custom_model_name_is_what_auto_picks(connect, endpoint):
    async with connect(DEFAULT_MODEL="auto", CUSTOM_MODEL_NAME="mine:8b") as confer:
        await confer("chat", prompt="Hello")
    assert endpoint.last.model == "mine:8b"


async def test_thinking_modes_become_what_each_model_accepts(connect, endpoint, tmp_path):
    older = catalogue(
        tmp_path,
        {"model_name": "gemini-old", "supports_extended_thinking": True, "max_thinking_tokens": 10_000},
        {"model_name": "gemini-4-neon"},
    )
    cases = [
        ("gpt", "minimal", "reasoning", {"effort": "low"}),
        ("gpt", "max", "reasoning", {"effort": "max"}),
        ("gpt-5.5", "max", "reasoning", {"effort": "xhigh"}),
        ("mini", None, "reasoning", {"effort": "medium"}),
        ("opus", "high", "output_config", {"effort": "high"}),
        ("opus", "high", "thinking", {"type": "adaptive"}),
        ("claude-haiku-4-5", "minimal", "thinking", {"type": "enabled", "budget_tokens": 1024}),
        ("deepseek", "medium", "reasoning", {"effort": "medium"}),
        ("alpha", "max", "reasoning_effort", "high"),
        ("alpha:low", "high", "reasoning_effort", "low"),
    ]
    variables = vendors(endpoint, "openai", "anthropic", "google", "openrouter")
    async with connect(**variables, GEMINI_MODELS_CONFIG_PATH=older) as confer:
        for model, mode, field, expected in cases:
            await confer("chat", prompt="Hello", model=model, thinking_mode=mode)
            assert endpoint.last.body[field] == expected
        for model, expected in (("gemini-old", [10_000]), ("gemini-4-neon", ["XHIGH"])):
            await confer("chat", prompt="Hello", model=model, thinking_mode="max")
            assert list(endpoint.last.body["generationConfig"]["thinkingConfig"].values()) == expected


async def test_what_a_model_lacks_is_left_out_and_disclosed(connect, endpoint):
    async with connect(**vendors(endpoint, "openai")) as confer:
        assert warned(await confer("chat", prompt="Hi", model="gpt", temperature=0.2), "does not take temperature")
        assert warned(await confer("chat", prompt="Hi", model="gamma", thinking_mode="low"), "not take thinking_mode")
    assert not [r for r in endpoint.requests if r.body.keys() & {"temperature", "reasoning_effort"}]
