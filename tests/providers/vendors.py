"""Every vendor, pointed at a scripted endpoint."""

import json

import pytest

from foundation.errors import ConferError
from providers.types import Category
from tests.support.endpoint import Say

NO_CUSTOM = {"CUSTOM_API_URL": "", "DEFAULT_MODEL": "auto"}

WIRE_MODELS = {
    "chat": ("xai", "grok"),
    "responses": ("openai", "gpt"),
    "anthropic": ("anthropic", "opus"),
    "gemini": ("google", "pro"),
}
WIRES = [*WIRE_MODELS, "ollama"]
every_wire = pytest.mark.parametrize("wire", WIRES)

_VARIABLES = {
    "google": ("GEMINI_API_KEY", "GEMINI_BASE_URL"),
    "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "azure": ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"),
    "xai": ("XAI_API_KEY", "XAI_BASE_URL"),
    "dial": ("DIAL_API_KEY", "DIAL_API_HOST"),
    "openrouter": ("OPENROUTER_API_KEY", "OPENROUTER_BASE_URL"),
}


def key_of(vendor):
    return f"key-of-{vendor}"


def vendors(endpoint, *names):
    variables = {}
    for name in names:
        key, url = _VARIABLES[name]
        variables |= {key: key_of(name), url: endpoint.origin}
    return variables


def only(endpoint, *names):
    return NO_CUSTOM | vendors(endpoint, *names)


def far(url):
    """A loopback URL in a spelling that Confer takes for another host."""
    return url.replace("127.0.0.1", "127.1")


def catalogue(folder, *entries):
    path = folder / "catalogue.json"
    path.write_text(json.dumps({"models": entries}), encoding="utf-8")
    return str(path)


def listing(*rows):
    return {"data": [{"id": row} if isinstance(row, str) else row for row in rows]}


def refusal(status, message, headers=None, **fields):
    return Say(status=status, body={"error": {"message": message, **fields}}, headers=headers or {})


def as_ollama(endpoint, name="qwen:7b", capabilities=("completion", "thinking", "vision")):
    endpoint.pages |= {
        "/v1/models": listing(name),
        "/api/ps": {"models": []},
        "/api/show": {"capabilities": capabilities, "model_info": {"qwen.context_length": 16384}},
    }
    return {"CUSTOM_MODELS_CONFIG_PATH": "", "DEFAULT_MODEL": "auto"}


def warned(reply, text):
    return any(text in warning for warning in reply.get("warnings", ()))


async def meanings(models, names):
    """Each name's id, which must in turn mean the same model; or its error."""
    found = {}
    for name in names:
        try:
            model = await models.resolve(name, Category.FAST)
        except ConferError as error:
            found[name] = f"{error.code}: {error}"
        else:
            assert await models.resolve(model.id, Category.FAST) == model
            found[name] = model.id
    return found
