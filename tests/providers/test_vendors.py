"""The table of vendors: its order, and that it alone tells vendors apart."""

import ast

from conf.settings import load_settings
from providers.vendors import VENDORS
from tests.providers.vendors import meanings, only
from tests.support.clients import ROOT


def comparisons_with_vendor_names(source):
    """The lines that compare anything but a wire format with a vendor's name. `custom` is an ordinary word too."""
    names = {vendor.name for vendor in VENDORS if not vendor.custom}
    lines = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare) and not ast.unparse(node.left).endswith(".wire"):
            constants = {part.value for part in ast.walk(node) if isinstance(part, ast.Constant)}
            if names & constants:
                lines.append(node.lineno)
    return lines


def test_no_code_asks_which_vendor_it_has():
    assert comparisons_with_vendor_names('x = 1\nif vendor.name in ("azure", "dial"): pass') == [2]
    agents = ROOT / "providers" / "cli" / "agents"  # Codex calls its own default provider "openai"
    files = [file for package in ("providers", "cli", "consultation") for file in (ROOT / package).rglob("*.py")]
    found = {file: comparisons_with_vendor_names(file.read_text(encoding="utf-8")) for file in files}
    assert {file: lines for file, lines in found.items() if lines and file.parent != agents} == {}


async def test_providers_come_in_order_of_priority(registry, endpoint):
    named = {"CONFER_ENDPOINT_GROQ_URL": endpoint.url, "CUSTOM_API_URL": endpoint.url}
    async with registry(**only(endpoint, "openrouter", "xai", "google") | named) as models:
        order = [listed.provider for listed in await models.list_models()]
    assert order == ["google", "xai", "custom", "groq", "openrouter"]


async def test_an_endpoint_named_after_a_vendor_speaks_its_dialect(connect, endpoint):
    variables = {"CONFER_ENDPOINT_OPENROUTER_URL": endpoint.url, "CONFER_ENDPOINT_OPENROUTER_KEY": "key-of-openrouter"}
    async with connect(**variables) as confer:
        await confer("chat", prompt="Hello", model="openrouter/maker/model:low")
    assert endpoint.last.body["reasoning"] == {"effort": "low"}


async def test_an_endpoints_own_name_beats_a_vendors_other_prefix(registry, endpoint):
    async with registry(**only(endpoint, "google")) as models:
        assert await meanings(models, ["gemini/gemini-x"]) == {"gemini/gemini-x": "google/gemini-x"}
    async with registry(**only(endpoint, "google"), CONFER_ENDPOINT_GEMINI_URL=endpoint.url) as models:
        assert await meanings(models, ["gemini/gemini-x"]) == {"gemini/gemini-x": "gemini/gemini-x"}


def test_a_stand_in_for_a_vendors_key_is_no_key(bare_environment):
    def is_kept(value, name="GEMINI_API_KEY"):
        return load_settings(bare_environment | {name: value}).variable(name) == value

    worded = ("your_gemini_api_key_here", "your-api-key", "YOUR_API_KEY", "sk-ant-your-key", '"key goes here"')
    marked = ("<gemini key>", "sk-...", "AIza…", "sk-xxxxxxxxxxxx", "changeme", "$GEMINI_API_KEY", "%KEY%", "{{key}}")
    assert not [value for value in (*worded, *marked) if is_kept(value)]
    assert all(map(is_kept, ("AIzaSyD-your_9f8Qw-here", "sk-1234", "sk-xxx", "dummy", "ollama")))
    assert is_kept("your-api-key", "CUSTOM_API_KEY")
