"""`confer install --review-on-stop`, and switching it off."""

import codecs
import json
import subprocess

import pytest

from conf.files import read_config_json
from tests.cli.test_install import only_added, write
from tests.support.clients import ROOT

THEIRS = '{"hooks": [{"type": "command", "command": "make lint && confer hook stop"}]}'
LAYOUTS = {
    "no hooks": '{\n    "model": "opus"\n}\n',
    "one line": f'{{"hooks":{{"Stop":[{THEIRS}]}},"model":"opus"}}',
    "empty": "{}\n",
    "other event": f'{{\n\t"hooks": {{\n\t\t"PreToolUse": [{THEIRS}]\n\t}}\n}}',
    "comments": f'// Mine.\n{{\n  "hooks": {{\n    "Stop": [\n      {THEIRS} // lint ]\n    ] /* , */\n  }}\n}}\n',
    "trailing commas": f'{{\r\n  "hooks": {{\r\n    "Stop": [\r\n      {THEIRS},\r\n    ],\r\n  }},\r\n}}\r\n',
}


@pytest.fixture
def settings(home):
    return home / ".claude/settings.json"


def commands(file, event):
    return [handler["command"] for group in read_config_json(file)["hooks"][event] for handler in group["hooks"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", LAYOUTS)
async def test_on_only_adds_and_off_restores_every_byte(cli, settings, layout, encoding):
    before = codecs.encode(LAYOUTS[layout], encoding)
    write(settings, before)

    first = (await cli("install", "claude-code", "--review-on-stop", "--json")).json["review_on_stop"]
    second = (await cli("install", "claude-code", "--review-on-stop", "--json")).json["review_on_stop"]

    assert (first["changed"], second["changed"]) == (True, False)
    assert only_added(before, settings.read_bytes())
    assert commands(settings, "UserPromptSubmit")[-1].endswith(" hook start || exit 1")
    assert commands(settings, "Stop")[-1].endswith(" hook stop || exit 1")

    assert "Switched off" in (await cli("install", "claude-code", "--no-review-on-stop")).out
    assert settings.read_bytes() == before


async def test_the_hooks_are_only_touched_when_asked(cli, settings, home):
    assert "already off" in (await cli("install", "claude-code", "--no-review-on-stop")).out
    assert "Would switch on" in (await cli("install", "claude-code", "--review-on-stop", "--dry-run")).out
    assert not (home / ".claude.json").exists()
    await cli("install", "claude-code")
    assert not settings.exists()

    await cli("install", "claude-code", "--review-on-stop")
    await cli("install", "claude-code")
    assert len(commands(settings, "Stop")) == 1


async def test_an_older_copys_hook_is_replaced_and_its_neighbours_stay(cli, settings):
    old = {"type": "command", "command": "'/R&D/gone/run-server.sh' hook stop || exit 1"}
    neighbour = {"type": "command", "command": "say done"}
    write(settings, json.dumps({"hooks": {"Stop": [{"hooks": [old, neighbour]}, json.loads(THEIRS)]}}, indent=2))

    await cli("install", "claude-code", "--review-on-stop")

    *others, own = commands(settings, "Stop")
    assert others == ["say done", "make lint && confer hook stop"]
    assert str(ROOT) in own


async def test_gemini_keeps_server_and_hooks_in_one_file(cli, home):
    await cli("install", "gemini", "--review-on-stop")
    assert list(read_config_json(home / ".gemini/settings.json")) == ["mcpServers", "hooks"]

    await cli("install", "gemini", "--no-review-on-stop")
    assert list(read_config_json(home / ".gemini/settings.json")) == ["mcpServers"]


@pytest.mark.parametrize("enabled", [True, False])
async def test_a_user_of_the_plugin_gets_no_second_server(cli, settings, home, enabled):
    write(settings, json.dumps({"enabledPlugins": {"confer@confer": enabled}}))

    await cli("install", "claude-code", "--review-on-stop")

    assert len(commands(settings, "Stop")) == 1
    assert (home / ".claude.json").exists() != enabled
    assert ("also has Confer's plugin" in (await cli("install", "claude-code")).err) == enabled


async def test_a_plugin_that_cannot_find_confer_is_broken(cli, settings, tmp_path):
    write(settings, '{"enabledPlugins": {"confer@confer": true}}')

    rows = (await cli("install", "--json", PATH=str(tmp_path))).json["clients"]

    assert [(row["client"], "not on PATH" in row["problem"]) for row in rows if row["state"] == "broken"] == [
        ("claude-code", True)
    ]


async def test_the_hooks_share_the_servers_folders_and_its_other_settings_are_named(cli, settings, home):
    chosen = {
        "CONFER_HOME": str(home / "work"),
        "OPENAI_API_KEY": "THE-KEY",
        "CONFER_DAILY_BUDGET_USD": "2",
        "TZ": "UTC",
    }
    write(home / ".claude.json", json.dumps({"mcpServers": {"confer": {"command": "confer", "env": chosen}}}))

    (warning,) = (await cli("install", "claude-code", "--review-on-stop", "--json")).json["warnings"]

    assert f"CONFER_HOME={home / 'work'} " in commands(settings, "Stop")[0]
    assert "THE-KEY" not in settings.read_text(encoding="utf-8") + warning
    assert "`confer setup OPENAI_API_KEY CONFER_DAILY_BUDGET_USD`" in warning


async def test_a_copy_that_has_gone_cannot_send_the_agent_back(cli, settings, environment):
    await cli("install", "claude-code", "--review-on-stop")
    (command,) = commands(settings, "Stop")

    gone = subprocess.run(command.replace("server.", "gone."), shell=True, env=environment, capture_output=True)

    assert gone.returncode == 1


@pytest.mark.parametrize(
    ("content", "arguments", "told"),
    [
        ("{}", ["cursor"], "Choose from claude-code, codex, gemini"),
        ("{}", [], "Name the client"),
        ("{}", ["claude-code", "--config", ".mcp.json"], "Leave out --config"),
        ('{"hooks": {"Stop": {}}}', ["claude-code"], "hooks.Stop should be a list"),
        ('{"hooks": ', ["claude-code"], "line 1"),
    ],
)
async def test_a_refusal_changes_no_file(cli, settings, home, content, arguments, told):
    write(settings, content)

    done = await cli("install", *arguments, "--review-on-stop")

    assert done.code in (2, 3)
    assert told in " ".join(done.err.split())
    assert settings.read_text(encoding="utf-8") == content
    assert [path.name for path in home.glob(".*")] == [".claude"]
