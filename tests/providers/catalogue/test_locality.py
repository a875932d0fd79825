"""What was meant for a local model stays on this machine."""

import pytest

from providers.types import Category
from tests.providers.vendors import catalogue, listing, meanings, refusal, vendors
from tests.support.request_types import checked_endpoint

FINDING = {"file": "a.py", "line": 1, "quote": "1 / 0", "severity": "high", "title": "Division by zero"}
REVIEW = {"prompt": "Review", "inline_files": [{"path": "a.py", "content": "1 / 0\n"}]}
CLOUD = ["gpt-oss:120b-cloud", "glm-5:cloud", "listed:latest", "shown:latest"]


@pytest.fixture(autouse=True)
def _discovered_models_only(environment):
    environment |= {"CUSTOM_MODELS_CONFIG_PATH": "", "DEFAULT_MODEL": "auto"}


@pytest.fixture
async def cloud():
    async with checked_endpoint() as running:
        yield running


def signed_in_ollama(endpoint, *own):
    """Its cloud models come first, and each gives itself away differently."""
    remote = {"remote_host": "https://ollama.com:443"}

    def show(request):
        if request.body["model"] == "listed:latest":
            return refusal(502, "ollama.com is out of reach")
        shown = {"capabilities": ["completion"], "model_info": {"any.context_length": 262_144}}
        return shown | (remote if request.body["model"] == "shown:latest" else {})

    endpoint.pages |= {
        "/v1/models": listing(*CLOUD, *own),
        "/api/ps": {"models": []},
        "/api/tags": {"models": [{"name": "listed:latest"} | remote]},
        "/api/show": show,
    }


async def test_ollamas_cloud_models_are_not_local_and_have_their_whole_window(registry, endpoint):
    signed_in_ollama(endpoint, "qwen3:8b", "cloud:7b", "gpt-4:latest")
    async with registry() as models:
        for name in [*CLOUD, "never-pulled:cloud"]:
            model = await models.resolve(name, Category.FAST)
            assert not model.local and model.cost(1, 1) is None and model.input_tokens >= 96_000, name
        for name in ("qwen3:8b", "cloud:7b", "gpt-4"):
            model = await models.resolve(name, Category.FAST)
            assert model.local and model.context_window == 32_768, name


async def test_a_local_proxys_hosted_models_are_not_local(registry, endpoint, tmp_path):
    hosted = ["gpt-5.5", "o3", "anthropic/claude-opus-5.5", "us.anthropic.claude-haiku-4-5", "groq/llama-4", "told"]
    own = ["openai/gpt-oss-20b", "google/gemma-3-12b", "gpt-2", "claude-opus-distill-9b", "gpt-4o"]
    priced = {"id": "priced", "pricing": {"prompt": "0.000001", "completion": "0.000002"}}
    endpoint.pages["/v1/models"] = listing(*hosted, *own, priced, {"id": "gpt-4", "max_model_len": 8192})
    told = [{"model_name": "told", "runs_elsewhere": True}, {"model_name": "gpt-4o", "runs_elsewhere": False}]
    async with registry(CUSTOM_MODELS_CONFIG_PATH=catalogue(tmp_path, *told)) as models:
        (offer,) = await models.list_models()
    assert {model.name for model in offer.models if model.local} == {*own, "gpt-4"}


@pytest.mark.parametrize("second", [(), ("phi:latest",)])
async def test_a_local_review_is_cross_checked_only_locally(connect, endpoint, second):
    signed_in_ollama(endpoint, "qwen3:8b", *second)
    endpoint.say({"summary": "One fault.", "findings": [FINDING]})
    async with connect() as confer:
        await confer("codereview", **REVIEW, model="qwen3:8b", cross_check=True)
    assert [request.model for request in endpoint.requests] == ["qwen3:8b", "qwen3:8b"]


async def test_auto_takes_a_cloud_model_from_ollama_only_if_it_was_chosen(connect, endpoint):
    signed_in_ollama(endpoint, "qwen3:8b")
    async with connect() as confer:
        await confer("chat", prompt="Hello")
        await confer("chat", prompt="Hello", models=["auto"])
    async with connect(CUSTOM_MODEL_NAME="glm-5:cloud") as confer:
        await confer("chat", prompt="Hello")
    assert [request.model for request in endpoint.requests] == ["qwen3:8b", "qwen3:8b", "glm-5:cloud"]


async def test_auto_as_a_fallback_for_a_local_model_is_local(connect, endpoint, cloud):
    signed_in_ollama(endpoint, "phi:latest", "qwen3:8b")
    endpoint.say(refusal(500, "Out of memory"), model="qwen3:8b")
    async with connect(**vendors(cloud, "openai"), CONFER_FALLBACK_MODELS="auto") as confer:
        reply = await confer("chat", prompt="Hello", model="qwen3:8b")
    assert reply["metadata"]["model_used"] == "phi:latest" and cloud.requests == []


async def test_the_strongest_local_models_are_found_behind_stronger_cloud_ones(registry, endpoint, cloud):
    signed_in_ollama(endpoint, "qwen3:8b", "phi:latest")
    async with registry(**vendors(cloud, "openai", "google", "anthropic")) as models:
        assert [model.name for model in await models.strongest(3, local=True)] == ["qwen3:8b", "phi:latest"]


async def test_a_slip_in_a_local_name_is_refused_with_that_name(registry, endpoint, cloud):
    slips = {
        "qwen/qwen3-coder-30": "qwen/qwen3-coder-30b",
        "qwne/qwen3-coder-30b": "qwen/qwen3-coder-30b",
        "mlx-community/Devstral": "mlx-community/Devstral-Small-2507-4bit",
        "openai/gpt-oss-2b": "openai/gpt-oss-20b",
        "google/gemma3-12": "google/gemma-3-12b",
        "gpt-os-20b": "openai/gpt-oss-20b",
        "ollama/mistral:7b": "mistral:7b",
        "custm/mistral:7b": "mistral:7b",
        "mistral:7bb": "mistral:7b",
    }
    endpoint.pages["/v1/models"] = listing(*set(slips.values()))
    cloud.pages["/v1/models"] = lambda request: listing(
        *(["qwen/qwen3-coder"] if "openrouter" in request.headers["authorization"] else [])
    )
    real = {
        "qwen/qwen3-coder": "openrouter/qwen/qwen3-coder",
        "qwen/qwen3-coder:free": "openrouter/qwen/qwen3-coder:free",
        "openrouter/qwen/qwen3-coder-31b": "openrouter/qwen/qwen3-coder-31b",
        "moonshotai/kimi-k9": "openrouter/moonshotai/kimi-k9",
        "openai/gpt-7": "openai/gpt-7",
    }
    async with registry(**vendors(cloud, "openrouter", "openai", "google")) as models:
        found = await meanings(models, [*slips, "hf.co/unsloth/phi-4-GGUF:Q4_K_M"])
        assert await meanings(models, real) == real
    assert [name for name, meant in slips.items() if f"Did you mean the local model {meant}" not in found[name]] == []
    assert "looks like a local model" in found["hf.co/unsloth/phi-4-GGUF:Q4_K_M"]


async def test_while_the_local_server_is_down_only_listed_ids_go_to_openrouter(connect, endpoint, cloud):
    endpoint.pages["/v1/models"] = refusal(503, "Down")
    cloud.pages["/v1/models"] = listing("qwen/qwen3-coder")
    async with connect(**vendors(cloud, "openrouter")) as confer:
        refused = await confer.error("chat", prompt="Hello", model="qwen/qwen3-coder-30b")
        await confer("chat", prompt="Hello", model="qwen/qwen3-coder")
    assert "custom could not be asked" in refused["content"]
    assert [request.model for request in cloud.requests] == ["qwen/qwen3-coder"]
