"""What a CLI is given, and what it is not."""

from pathlib import Path

import pytest

from tests.subscriptions.conftest import gemini
from tests.support.team import team_server


def value_of(flag, run):
    return run.args[run.args.index(flag) + 1]


async def test_each_cli_is_read_only_in_the_project(confer, clis, repo):
    await confer("chat", prompt="Hello", models=["cli/claude", "cli/codex", "cli/gemini"], path=str(repo.path))
    claude, codex, gemini = map(clis.last, ("claude", "codex", "gemini"))
    assert claude.cwd == codex.cwd == value_of("--include-directories", gemini) == str(repo.path)
    assert (value_of("--tools", claude), value_of("--setting-sources", claude)) == ("Read,Grep,Glob", "user")
    assert value_of("--sandbox", codex) == "read-only"
    assert Path(value_of("--policy", gemini)).is_file() and Path(value_of("--settings", claude)).is_file()
    # Gemini is told to trust the folder that it starts in, so that must never be the project.
    assert list(Path(gemini.cwd).iterdir()) == []


async def test_without_a_project_a_cli_starts_in_an_empty_folder(confer, clis):
    await confer("chat", prompt="Hello", model="cli/codex")
    assert list(Path(clis.last("codex").cwd).iterdir()) == []


async def test_a_cli_gets_only_its_own_vendors_credentials(connect, clis):
    own = {"claude": "CLAUDE_CODE_OAUTH_TOKEN", "codex": "CODEX_API_KEY", "gemini": "GOOGLE_API_KEY"}
    secrets = dict.fromkeys([*own.values(), "CUSTOM_API_KEY", "GITHUB_TOKEN", "DATABASE_URL"], "a-private-value")
    async with connect(**secrets) as confer:
        await confer("chat", prompt="Hello", models=[f"cli/{name}" for name in own])
    for name, variable in own.items():
        assert clis.last(name).env.keys() & {"HOME", *secrets} == {"HOME", variable}


async def test_text_is_never_a_command_or_a_file_reference(confer, clis):
    clis.script("gemini", gemini("Use \\@property."))
    reply = await confer("chat", prompt="/init @notes.txt @property", models=["cli/gemini", "cli/claude"])
    escaped, intact = clis.last("gemini"), clis.last("claude")
    assert "/init \\@notes.txt \\@property" in escaped.stdin and reply["answers"][0]["content"] == "Use @property."
    assert "/init @notes.txt @property" in intact.stdin and intact.env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] == "1"
    assert escaped.stdin[0] == intact.stdin[0] == "<"


@pytest.mark.parametrize("passed_on", ["CONFER_DEPTH", "TMPDIR"])
async def test_a_confer_that_a_cli_started_starts_no_cli(confer, connect, clis, passed_on):
    await confer("chat", prompt="Hello", model="cli/codex")
    async with connect(**{passed_on: clis.last("codex").env[passed_on]}) as nested:
        assert "yourself" in (await nested.error("clink", prompt="Hello", cli_name="claude"))["content"]
    assert clis.runs("claude") == []


async def test_a_remote_caller_needs_the_operators_consent(environment, clis):
    async with team_server(environment) as team, team.connect(await team.token("ada", ["read", "write"])) as confer:
        assert "CONFER_REMOTE_CLI" in (await confer.error("clink", prompt="Hello", cli_name="codex"))["content"]
    assert clis.runs("codex") == []


async def test_the_allow_list_binds_clink(connect):
    async with connect(CLI_ALLOWED_MODELS="codex") as confer:
        await confer("clink", prompt="Hello", cli_name="codex")
        assert "CLI_ALLOWED_MODELS" in (await confer.error("clink", prompt="Hello", cli_name="claude"))["content"]


async def test_a_batch_file_is_not_given_what_cmd_would_interpret(confer, clis, tmp_path):
    (tmp_path / "R&D").mkdir()
    clis.script("gemini.cmd", gemini())
    clis.profile("gemini", command="gemini.cmd")
    reply = await confer.error("chat", prompt="Hello", model="cli/gemini", path=str(tmp_path / "R&D"))
    assert "cmd.exe" in reply["content"] and clis.runs("gemini.cmd") == []
