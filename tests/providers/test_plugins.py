"""Providers from other packages, and models that run a program."""

import pytest

from conf.settings import load_settings
from consultation.progress import Stream
from foundation.errors import RefusedError
from foundation.plugins import Plugins
from providers.base import Provider
from providers.registry import Registry
from providers.types import Category, ChatMessage, Completion, Model, Prompt, ProviderError, TransientError, Usage
from tests.providers.vendors import refusal


class Shaky(Provider):
    """Fails once, and then answers."""

    name = "shaky"

    def __init__(self, runs_program=False):
        self.model = Model(self.name, "echo", 1000, runs_program=runs_program, aliases=("e",))
        self.calls = 0

    async def models(self):
        return [self.model]

    async def stream(self, model, prompt, listener):
        self.calls += 1
        if self.calls == 1:
            raise TransientError("Not yet.")
        return Completion(model, prompt.messages[-1].text, Usage())

    async def warm(self):
        raise RuntimeError("cold")


async def compose(_):
    return Prompt("", [ChatMessage("user", "Hello")])


@pytest.fixture
async def plugged(environment):
    registries = []

    def build(provider, **variables):
        settings = load_settings(environment | {"CONFER_RETRIES": "1"} | variables)
        registries.append(Registry(settings, Plugins(providers={"example": provider})))
        return registries[-1]

    yield build
    for registry in registries:
        await registry.aclose()


async def test_a_plugins_model_is_found_checked_and_retried_like_any_other(plugged):
    models = plugged(Shaky())
    await models.warm()
    model = await models.resolve("E", Category.FAST)
    assert (await models.complete(model, compose, Stream("echo"))).text == "Hello"
    assert (await models.check())[-1].detail == "echo"


async def test_a_plugin_has_an_allow_list_too(plugged):
    with pytest.raises(RefusedError, match="SHAKY_ALLOWED_MODELS"):
        await plugged(Shaky(), SHAKY_ALLOWED_MODELS="other").resolve("shaky/echo", Category.FAST)


async def test_a_program_is_reached_only_by_its_prefix_and_never_retried(plugged):
    program = Shaky(runs_program=True)
    models = plugged(program)
    assert (await models.resolve("echo", Category.FAST)).provider == "custom"
    assert program.model not in await models.strongest(9)
    with pytest.raises(ProviderError, match="Not yet"):
        await models.complete(await models.resolve("shaky/echo", Category.FAST), compose, Stream("echo"))
    assert program.calls == 1


async def test_auto_picks_a_program_when_nothing_else_is_configured(plugged):
    program = Shaky(runs_program=True)
    assert await plugged(program, CUSTOM_API_URL="").resolve("auto", Category.FAST) == program.model


async def test_a_caller_who_may_not_run_programs_reaches_none_even_as_a_fallback(plugged, endpoint):
    program = Shaky(runs_program=True)
    models = plugged(program, CONFER_FALLBACK_MODELS="shaky/echo")
    for name in ("shaky/echo", "cli/claude"):
        with pytest.raises(RefusedError, match="CONFER_REMOTE_CLI"):
            await models.resolve(name, Category.FAST, programs=False)
    endpoint.say(refusal(400, "No"))
    with pytest.raises(ProviderError, match="CONFER_REMOTE_CLI"):
        await models.complete(await models.resolve("alpha", Category.FAST), compose, Stream("alpha"), programs=False)
    assert program.calls == 0
