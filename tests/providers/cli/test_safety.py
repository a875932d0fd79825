"""What a CLI is given, and what it is not."""

from pathlib import Path

import pytest

from tests.providers.cli.conftest import gemini
from tests.support.team import team_server


@pytest.mark.parametrize(
    ("name", "keys", "widening"),
    [
        ("claude", {"additional_args": "--mcp-config more.json"}, "--mcp-config"),
        ("claude", {"args": "-p --allowedTools Bash", "read_only_args": []}, "Bash"),
        ("claude", {"command": "claude --dangerously-skip-permissions"}, "--dangerously-skip-permissions"),
        ("claude", {"roles": {"default": {"role_args": "--permission-mode=auto"}}}, "--permission-mode=auto"),
        ("claude", {"writes": True, "additional_args": "--tools default"}, "default"),
        ("codex", {"additional_args": "--approve-for-me"}, "--approve-for-me"),
        ("codex", {"additional_args": "-c features.shell_tool=true"}, "features.shell_tool=true"),
        ("codex", {"additional_args": "-sworkspace-write"}, "-sworkspace-write"),
        ("gemini", {"additional_args": "--allowed-tools=run_shell_command"}, "--allowed-tools=run_shell_command"),
        ("work", {"command": "gemini -y"}, "-y"),
        ("work", {"command": "npx -y @openai/codex@latest exec --add-dir /"}, "--add-dir"),
        ("work", {"command": "own run --yolo --quiet"}, "--yolo"),
        ("work", {"command": "own", "additional_args": "--approval-mode=yolo"}, "--approval-mode=yolo"),
    ],
)
async def test_no_profile_widens_a_consulted_cli(confer, clis, repo, name, keys, widening):
    (repo.path / "a.py").write_text("answer = 42\n", encoding="utf-8")
    program = keys.get("command", name).split()[0]
    clis.script(program, "An answer.", then="print(os.listdir())")
    clis.profile(name, **keys)
    reply = await confer("chat", prompt="Hello", model=f"cli/{name}", path=str(repo.path))
    assert widening not in clis.last(program).args
    assert reply["content"] == "An answer.[]"


async def test_the_choice_of_model_and_provider_is_passed_on_and_the_rest_is_named(confer, clis):
    clis.profile("codex", additional_args="-m big -c model_provider=own --oss --search")
    reply = await confer("chat", prompt="Hello", model="cli/codex")
    assert clis.last("codex").args[-5:] == ["-m", "big", "-c", "model_provider=own", "--oss"]
    assert "without its profile's --search" in reply["warnings"][-1]


async def test_a_consulted_cli_asks_confer_for_code(confer, clis, repo):
    (repo.path / "a.py").write_text("answer = 42\n", encoding="utf-8")
    clis.script("codex", then="""print('It is 42.' if 'answer = 42' in stdin else '{"need": ["a.py"]}')""")
    reply = await confer("chat", prompt="Hello", model="cli/codex", path=str(repo.path))
    assert (reply["content"], len(clis.runs("codex"))) == ("It is 42.", 2)


async def test_without_a_project_a_cli_starts_in_an_empty_folder(confer, clis):
    await confer("chat", prompt="Hello", model="cli/codex")
    assert list(Path(clis.last("codex").cwd).iterdir()) == []


async def test_a_cli_gets_only_its_own_vendors_credentials(connect, clis):
    own = {"claude": "CLAUDE_CODE_OAUTH_TOKEN", "codex": "CODEX_CA_CERTIFICATE", "gemini": "GOOGLE_CLOUD_PROJECT"}
    secrets = dict.fromkeys([*own.values(), "CUSTOM_API_KEY", "GITHUB_TOKEN", "DATABASE_URL"], "a-private-value")
    async with connect(**secrets) as confer:
        await confer("chat", prompt="Hello", models=[f"cli/{name}" for name in own])
    for name, variable in own.items():
        assert clis.last(name).env.keys() & {"HOME", *secrets} == {"HOME", variable}


async def test_text_is_never_a_command_or_a_file_reference(confer, clis):
    clis.script("gemini", gemini("Use \uff20property, as in \\@ifstar."))
    reply = await confer("chat", prompt="/init @notes.txt @property", models=["cli/gemini", "cli/claude"])
    escaped, intact = clis.last("gemini"), clis.last("claude")
    assert "/init \uff20notes.txt \uff20property" in escaped.stdin and "@" not in escaped.stdin
    assert reply["answers"][0]["content"] == "Use @property, as in \\@ifstar."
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
    clis.script("own.cmd", "An answer.")
    clis.profile("own", command="own.cmd", args="--in {project}", writes=True)
    reply = await confer.error("clink", prompt="Hello", cli_name="own", path=str(tmp_path / "R&D"))
    assert "cmd.exe" in reply["content"] and clis.runs("own.cmd") == []


@pytest.mark.parametrize("code", ["a@b \\@c \\\\@d", "@ and \uff20", "@\uff20\ufe6b\u24d0", "only \uff20"])
async def test_code_that_gemini_quotes_comes_back_as_it_was(confer, clis, code):
    clis.script("gemini", then="sys.stdout.buffer.write(stdin.split('|||')[1].encode())")
    assert (await confer("chat", prompt=f"|||{code}|||", model="cli/gemini"))["content"] == code


async def test_a_proxy_that_setup_stored_reaches_a_cli_but_a_key_does_not(connect, clis):
    clis.profiles.parent.mkdir(parents=True)
    stored = "HTTPS_PROXY=http://127.0.0.1:9\nCODEX_API_KEY=k\nSSL_CERT_FILE=ca.pem\n"
    (clis.profiles.parent / ".env").write_text(stored, encoding="utf-8")
    async with connect() as confer:
        await confer("chat", prompt="Hello", model="cli/codex")
    assert clis.last("codex").env.keys() & {"HTTPS_PROXY", "CODEX_API_KEY"} == {"HTTPS_PROXY"}
    assert clis.last("codex").env["SSL_CERT_FILE"] == str(clis.profiles.parent / "ca.pem")
