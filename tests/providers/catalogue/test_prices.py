"""Where prices come from, when they change, and how aliases follow a provider's list."""

import asyncio
import json
import subprocess
import sys
import time
from datetime import UTC, date, datetime

import pytest

from providers.catalogue.prices import PriceList
from providers.types import Category
from scripts import refresh_catalogues as script
from tests.providers.vendors import catalogue, listing, meanings, only, vendors
from tests.support.clients import ROOT
from tests.support.endpoint import Say
from tests.support.wire_scripts import event


async def prices(models, name):
    model = await models.resolve(name, Category.FAST)
    return model.input_price, model.output_price


async def test_prices_and_successors_change_on_their_day_in_a_running_server(registry, endpoint, monkeypatch):
    def set_clock(*moment):
        monkeypatch.setattr(time, "time", datetime(*moment, tzinfo=UTC).timestamp)

    set_clock(2026, 12, 31, 23, 59)
    async with registry(**only(endpoint, "google", "openai")) as models:
        assert await prices(models, "auto") == (0.75, 3.75)
        set_clock(2027, 1, 1, 0, 0)
        assert await prices(models, "auto") == (1.5, 7.5)
        assert (await models.resolve("openai/gpt-4.1", Category.FAST)).successor is None
        set_clock(2027, 1, 14, 0, 0)
        assert (await models.resolve("openai/gpt-4.1", Category.FAST)).successor == "gpt-6.1-terra"


async def test_a_users_prices_beat_announced_ones_and_may_have_dates(registry, endpoint, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", datetime(2027, 6, 1, tzinfo=UTC).timestamp)
    changes = {"2027-05-01": {"output_price": 3}, "2027-07-01": {"output_price": 4}}
    mine = catalogue(
        tmp_path,
        {"model_name": "gemini-3.8-flash", "input_price": 0.1, "output_price": 0.2},
        {"model_name": "gemini-helium", "input_price": 1, "output_price": 2, "changes": changes},
    )
    async with registry(**only(endpoint, "google"), GEMINI_MODELS_CONFIG_PATH=mine) as models:
        names = ("gemini-3.8-flash", "gemini-3.8-flash-001", "gemini-helium")
        assert [await prices(models, name) for name in names] == [(0.1, 0.2), (0.1, 0.2), (1, 3)]


async def test_snapshots_deployments_and_models_outside_the_catalogues_have_prices(registry, endpoint):
    expected = {
        "gpt-5.5-2026-04-23": (5, 30),
        "gpt-5-2025-08-07": (1.25, 10),  # and not the price of what the alias gpt5 means
        "claude-haiku-4-5-20251001": (1, 5),
        "claude-opus-4-8": (5, 25),
        "gemini-helium": (1.5, 7.5),
        "azure/gpt-6.2-sol": (2, 10),
        "azure/production": (None, None),
        "custom/gpt-oss-20b": (None, None),
    }
    async with registry(**vendors(endpoint, "google", "openai", "anthropic", "azure")) as models:
        assert {name: await prices(models, name) for name in expected} == expected
        for name in ("openai/gpt-5.2-2025-12-11", "azure/GPT-5-2"):
            model = await models.resolve(name, Category.FAST)
            assert (model.id, model.context_window) == (name, 400_000)


async def test_a_deployment_costs_what_the_model_that_answers_does(connect, endpoint):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    last = {"choices": [{"delta": {}, "finish_reason": "stop"}], "model": "gpt-5.5-2026-04-23", "usage": usage}
    endpoint.say(Say(tail=event(last)))
    async with connect(**only(endpoint, "azure")) as confer:
        reply = await confer("chat", prompt="Hi", model="azure/production")
    assert reply["usage"]["cost_usd"] == pytest.approx(0.008)


def test_a_service_is_known_by_its_address():
    def price_at(url):
        return PriceList(None, url).at("openai/gpt-oss-120b", datetime(2026, 10, 1, tzinfo=UTC))

    assert price_at("https://api.groq.com/openai/v1").input_price == 0.15
    assert price_at("https://models.invalid/v1") is None


async def test_a_call_to_a_bundled_model_does_not_import_the_price_list(bare_environment, endpoint):
    program = """
import asyncio, sys
from conf.settings import load_settings
from foundation.plugins import Plugins
from providers.registry import Registry
from providers.types import Category

async def main():
    registry = Registry(load_settings(), Plugins())
    for name in ("auto", "opus", "gpt-5.5", "openai/o3"):
        await registry.resolve(name, Category.FAST)
        print("genai_prices" in sys.modules)

asyncio.run(main())
"""
    environment = bare_environment | vendors(endpoint, "google", "openai", "anthropic")
    output = await asyncio.to_thread(
        subprocess.check_output, [sys.executable, "-c", program], env=environment, cwd=ROOT
    )
    assert output.decode().split() == ["False", "False", "False", "True"]


async def test_family_aliases_and_auto_follow_the_live_list(registry, endpoint):
    rows = {
        "openai": ("gpt-7-sol", "gpt-7-sol-2027-02-01", "gpt-8-sol-preview", "gpt-6.2-astra", "gpt-7-terra"),
        "anthropic": ("claude-opus-5-6", "claude-opus-5-7-20270201", "claude-sonnet-5-6-20261221", "claude-sonnet-5-5"),
        "xai": ("grok-4.7", "grok-4.20", "grok-4.3"),
    }
    endpoint.pages["/v1/models"] = lambda request: listing(*rows[request.headers["authorization"].rpartition("-")[2]])
    expected = {
        "sol": "openai/gpt-7-sol",
        "gpt6": "openai/gpt-6.2-sol",
        "astra": "openai/gpt-6.2-astra",  # this key lacks the newest
        "auto": "openai/gpt-7-terra",
        "opus": "anthropic/claude-opus-5-7-20270201",
        "sonnet": "anthropic/claude-sonnet-5-6",
        "grok": "xai/grok-4.7",
    }
    async with registry(**only(endpoint, *rows)) as models:
        await models.list_models()
        assert await meanings(models, expected) == expected
        newcomer = await models.resolve("sol", Category.FAST)
    assert (newcomer.context_window, newcomer.input_price) == (1_050_000, None)
    async with registry(**only(endpoint, *rows), CONFER_DAILY_BUDGET_USD="1") as models:
        assert await meanings(models, ["opus"]) == {"opus": "anthropic/claude-opus-5-6"}


def bundled(name):
    return json.loads(script.path_of(name).read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", script.PRICE_LISTS)
def test_the_bundled_prices_are_those_of_the_pinned_price_list(name):
    """If not, run `python -m scripts.refresh_catalogues`."""
    current = bundled(name)
    day = date.fromisoformat(current["_README"].split()[2].rstrip("."))
    again = script.refreshed(current, PriceList(script.PRICE_LISTS[name]), day)
    assert script.as_text(again) == script.path_of(name).read_text(encoding="utf-8")


def test_the_refresh_corrects_prices_and_shows_what_the_sdk_knows_better():
    today = date(2026, 12, 31)
    models = [{"model_name": name, "input_price": 99} for name in ("gpt-6.2-astra", "gpt-4.1", "gpt-6-made-up")]
    stale = {"_README": "As of 2026-01-01.", "defaults": {}, "models": models}
    openai = PriceList("openai")

    assert [model["input_price"] for model in script.refreshed(stale, openai, today)["models"]] == [8, 2, 99]
    assert set(script.differences(stale, openai, script.sdk_models("openai"), script.sdk_endings(), today)) >= {
        "gpt-6.3-astra is named by the SDK, and missing",
        "gpt-4.1 ends on 2027-01-14, and has no successor from then",
        "gpt-6-made-up is not named by the SDK",
        "gpt-6-made-up has no price in genai-prices",
    }
