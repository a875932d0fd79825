"""The example package beside an installed wheel of Confer, and packages that are broken."""

import re
import subprocess

import pytest

import tools.plugin
from simulator_tests.test_installation import OFFLINE, PIP
from tests.support.clients import ROOT, over_pipes

PROMISED = {
    *("Arguments", "Call", "ConferError", "InputError", "Settings", "SimpleTool"),
    *("Completion", "Listener", "Model", "Prompt", "Provider", "ProviderError", "TransientError", "Usage"),
    *("ConflictError", "Entry", "LogInfo", "Record", "Store", "StoreError", "open_store"),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    packages = [ROOT, ROOT / "examples" / "plugin"]
    subprocess.run([*PIP, "install", *OFFLINE, "--no-compile", "--target", target, *packages], check=True)
    return target


def test_the_promised_names_are_exported_and_documented():
    page = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    table = page.partition("## The names that a plugin may import")[2].partition("\n## ")[0]
    documented = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| ([^|]+)", table, re.MULTILINE)))
    assert set(tools.plugin.__all__) == set(documented) == PROMISED
    assert all(callable(getattr(tools.plugin, name)) for name in PROMISED)


async def test_an_installed_package_adds_a_tool_a_provider_and_a_store(site, bare_environment, tmp_path):
    def team(name):
        variables = {"PYTHONPATH": str(site), "CONFER_STORE": f"prefixed://{name}/sqlite:///{tmp_path / 'all.db'}"}
        return over_pipes(bare_environment | variables, command=[str(site / "bin" / "confer")], cwd=tmp_path)

    async with team("red") as confer:
        version = await confer("version")
        assert str(site) in version["content"] and "warnings" not in version
        assert (await confer("tally", name="builds", add=2))["count"] == 2
        reply = await confer("chat", prompt="Hello", model="echo/parrot")
        assert (reply["content"], reply["metadata"]["provider_used"]) == ("You said: Hello", "echo")
    async with team("red") as confer:
        assert (await confer("tally", name="builds"))["count"] == 3
        await confer("chat", prompt="Again", continuation_id=reply["continuation_id"])
    async with team("blue") as confer:
        assert (await confer("tally", name="builds"))["count"] == 1
        await confer.error("chat", prompt="Again", continuation_id=reply["continuation_id"])


async def test_broken_plugins_are_reported_and_skipped(environment, command, tmp_path):
    site = tmp_path / "site"
    points = {
        "one": "[confer.tools]\nabsent = no_such_module:TOOL\nwrong = noisy:TEXT\nchat = noisy:CHAT\n"
        "[confer.providers]\nquits = quitter:build\n[confer.stores]\ntwice = noisy:Store\nnumber = noisy:NUMBER\n",
        "two": "[confer.stores]\ntwice = noisy:TEXT\n"
        "[confer.providers]\nraises = noisy:NUMBERS\ntext = noisy:TEXT\ntaken = noisy:Impostor\n",
    }
    for package, text in points.items():
        info = site / f"{package}-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n", encoding="utf-8")
        (info / "entry_points.txt").write_text(text, encoding="utf-8")
    (site / "quitter.py").write_text("raise SystemExit(3)", encoding="utf-8")
    (site / "noisy.py").write_text(
        "from tools.plugin import *\nprint('Loading')\nTEXT, NUMBER, NUMBERS = str, 1, int\n"
        "class Impostor(Provider):\n  name, models, stream = 'openai', None, None\n"
        "  def __init__(self, _): print('Building')\n"
        "CHAT = SimpleTool(name='chat', description='', request=Arguments, answer=None)\n",
        encoding="utf-8",
    )
    environment["PYTHONPATH"] = str(site)

    version = await command("call", "version", "--json")
    skipped = {warning.split()[1] for warning in version.json["warnings"]}
    assert skipped == {"absent", "wrong", "chat", "quits", "twice", "number", "raises", "text", "taken"}
    checks = (await command("doctor", "--json")).json["checks"]
    assert {check["detail"].split()[1] for check in checks if check["name"] == "plugins"} == skipped
    async with over_pipes(environment) as confer:
        assert (await confer("chat", prompt="Hello"))["content"] == "A scripted answer."
