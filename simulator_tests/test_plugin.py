"""The repository as a plugin: its manifests, their makers' validators, and the real CLIs that install it."""

import json
import os
import shlex
import subprocess
import sys
import tomllib

import pytest
from skills_ref import validate

from cli.install.clients import LOCATING, find_client
from conf.network import NETWORK_VARIABLES
from conf.version import __version__
from providers.vendors import VENDORS
from simulator_tests.recipes import publish, recipe
from simulator_tests.test_installation import OFFLINE, PIP
from tests.providers.cli.real import tool_calls
from tests.review.test_panel_review import review
from tests.support.clients import ROOT

VERSIONED = ["plugin/.claude-plugin/plugin.json", "plugin/.codex-plugin/plugin.json", "gemini-extension.json"]
TITLES = {"claude": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI"}
ONE_TURN = {
    "claude": "claude --print Review --allowedTools mcp__plugin_confer_confer",
    "codex": "codex exec --dangerously-bypass-approvals-and-sandbox Review",
    "gemini": "gemini --yolo --prompt Review",
}


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("manifest", [*VERSIONED, "server.json"])
def test_a_manifest_has_the_packages_version(manifest):
    assert json.loads(read(manifest))["version"] == __version__


def test_the_registry_entry_starts_this_package():
    entry = json.loads(read("server.json"))
    (package,) = entry["packages"]
    project = tomllib.loads(read("pyproject.toml"))["project"]
    variables = {name for vendor in VENDORS for name in (vendor.key_variable, *vendor.url_variables)}

    assert (package["identifier"], package["version"]) == (project["name"], __version__)
    assert project["scripts"][package["identifier"]] == project["scripts"]["confer"]
    assert f"mcp-name: {entry['name']} " in read(project["readme"])  # the registry's proof of ownership
    assert len(entry["description"]) <= 100
    assert {variable["name"] for variable in package["environmentVariables"]} <= variables


def test_codex_gives_the_plugins_server_what_it_gives_an_entrys():
    expected = {"command": "confer", "env_vars": [*LOCATING, *NETWORK_VARIABLES], **find_client("codex").defaults}
    assert json.loads(read("plugin/codex.mcp.json"))["mcpServers"] == {"confer": expected}


def test_the_skill_is_valid_and_the_same_for_every_client():
    """Gemini CLI looks at the top of the repository, and the others copy only plugin/. Links survive neither."""
    assert validate(ROOT / "skills/second-opinion") == []
    assert read("plugin/skills/second-opinion/SKILL.md") == read("skills/second-opinion/SKILL.md")


@pytest.mark.parametrize(
    "line",
    [
        "claude plugin validate --strict {}",
        "claude plugin validate --strict {}/plugin",
        "gemini extensions validate {}",
    ],
)
async def test_the_makers_validator_passes_it(real, shell, checkout, line):
    done = await shell(line.format(shlex.quote(str(checkout))))
    assert done.code == 0, done.out + done.err


@pytest.fixture(scope="module")
def installed(checkout, tmp_path_factory):
    """The package, as `uv tool install` leaves it but with the test environment's dependencies."""
    target = tmp_path_factory.mktemp("installed")
    subprocess.run([*PIP, "install", *OFFLINE, "--no-compile", "--target", target, checkout], check=True)
    confer = target / "bin/confer"
    script = confer.read_text(encoding="utf-8").partition("\n")[2]
    confer.write_text(f"#!{sys.executable}\nimport site; site.addsitedir({str(target)!r})\n{script}", encoding="utf-8")
    return confer.parent


def reviewing(name):
    """The model's turn that calls `precommit`, by the name that this client gives a plugin's tool."""
    if name == "codex":
        return tool_calls(name, [("exec", "text(await tools.mcp__confer__precommit({}))")])
    tool = "mcp__plugin_confer_confer__precommit" if name == "claude" else "mcp_confer_precommit"
    return tool_calls(name, [(tool, {})])


@pytest.mark.parametrize("name", TITLES)
async def test_the_recipe_gives_the_agent_the_skill_and_a_server_that_reviews(
    real, shell, checkout, installed, environment, endpoint, repo, name
):
    publish(checkout, real.home)
    environment["PATH"] += f"{os.pathsep}{installed}"
    provider = [f"{key}={environment.pop(key)}" for key in ("CUSTOM_API_URL", "CUSTOM_MODELS_CONFIG_PATH")]
    assert (await shell(shlex.join(["confer", "setup", *provider, "DEFAULT_MODEL=alpha"]))).code == 0
    repo.write("app.py", "price = 'THE-CHANGE'\n")
    endpoint.say(reviewing(name), "Done.")
    endpoint.say(review(summary="THE-REVIEW"), model="alpha")

    added = await shell("set -e\n" + recipe(f"# {TITLES[name]}").rstrip() + " --consent" * (name == "gemini"))
    assert added.code == 0, added.out + added.err
    done = await shell(ONE_TURN[name])

    assert done.code == 0, done.out + done.err
    first, asked, last = endpoint.requests
    # Codex shows its model only the names and paths of skills, its own included.
    listed = "confer:second-opinion" if name == "codex" else "after two failed attempts at a bug"
    assert listed in json.dumps(first.body)
    assert "THE-CHANGE" in asked.question
    assert "THE-REVIEW" in json.dumps(last.body)

    client = "claude-code" if name == "claude" else name
    rows = (await shell("confer install --json")).json["clients"]
    assert [row["client"] for row in rows if row["state"] == "installed"] == [client]
    assert "entry" not in (await shell(f"confer install {client} --review-on-stop --json")).json
