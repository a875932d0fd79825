import json
import re
import subprocess
import sys
import tomllib
import zipfile

import pytest

from scripts.build_bundle import build
from tests.cli.node import node_module
from tests.support.clients import ROOT, over_pipes
from tests.support.programs import require


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    build(folder / "confer.mcpb")
    with zipfile.ZipFile(folder / "confer.mcpb") as bundle:
        bundle.extractall(folder / "unpacked")
    return folder / "unpacked"


def test_the_official_tool_unpacks_and_validates_it(unpacked, tmp_path):
    mcpb = [require("node"), node_module("@anthropic-ai/mcpb/dist/cli/cli.js")]
    for arguments in (["unpack", unpacked.parent / "confer.mcpb", tmp_path], ["validate", tmp_path / "manifest.json"]):
        done = subprocess.run([*mcpb, *arguments], capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout + done.stderr


def test_it_pins_the_locked_versions_and_hides_the_keys(unpacked):
    pins = tomllib.loads((unpacked / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    assert pins == re.findall(r"(?m)^\w.*==.*$", (ROOT / "requirements.txt").read_text("utf-8"))
    fields = json.loads((unpacked / "manifest.json").read_bytes())["user_config"]
    assert {field["sensitive"] for name, field in fields.items() if name.endswith("_key")} == {True}


async def test_its_source_serves_with_blank_fields(unpacked, environment, endpoint):
    unexpanded = json.loads((unpacked / "manifest.json").read_bytes())["server"]["mcp_config"]["env"]
    async with over_pipes(unexpanded | environment, command=[sys.executable, "server.py"], cwd=unpacked) as confer:
        assert (await confer("chat", prompt="Hello"))["content"] == "A scripted answer."
